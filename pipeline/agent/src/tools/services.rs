//! `[services.NAME]`: what the requests to one HTTP service share.

use std::collections::BTreeMap;

use antiphon_tools::{Grant, Hidden, Template};

use super::{entries, http};
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

const OAUTH2: [&str; 6] = ["token_url", "client_id", "client_secret", "scope", "client_auth", "token_form"];
const KEYS: [&str; 5] = ["url", "headers", "expect", "pages", "token"];

pub(super) struct Service<'a> {
    /// With no `/` at its end.
    pub url: String,
    /// Holds the `headers`, `expect` and `pages` that its requests start from.
    pub section: Section<'a>,
    pub token: Option<String>,
    pub grant: Option<Grant>,
}

pub(super) type Services<'a> = BTreeMap<&'a str, Service<'a>>;

pub(super) fn read<'a>(top: &Section<'a>) -> Result<Services<'a>> {
    entries(top, "services")?.into_iter().map(|(name, field)| Ok((name, service(&field)?))).collect()
}

fn service<'a>(field: &Field<'a>) -> Result<Service<'a>> {
    let section = field.section()?.only(&[&KEYS[..], &OAUTH2].concat())?;
    let url = section.read("url", |field| match fixed_url(field)? {
        url if url.contains(['?', '#']) => Err(field.error("cannot have a query; give each tool its `query`")),
        url => Ok(url.trim_end_matches('/').to_owned()),
    });
    let url = url?.ok_or_else(|| field.error("needs the `url` under which its requests go"))?;
    let token = section.read("token", |field| match field.optional_text()? {
        Some(token) if token.contains("{{") || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(field.error("must be the token alone, without \"Bearer\" or spaces"))
        }
        token => Ok(token),
    });
    let (token, grant) = (token?.flatten(), grant(field, &section)?);
    if token.is_some() && grant.is_some() {
        return Err(field.error("has both `token` and `token_url`; keep one of them"));
    }
    http::expectations(&section)?;
    section.read("pages", http::pages)?;
    Ok(Service { url, section, token, grant })
}

/// An empty `token_url` turns OAuth2 off, so that one file can take either kind of proof from the environment.
fn grant(service: &Field<'_>, section: &Section<'_>) -> Result<Option<Grant>> {
    let Some(url) = section.get("token_url") else {
        return match OAUTH2.iter().find_map(|key| section.get(key)) {
            Some(stray) => Err(stray.error("needs a `token_url` beside it")),
            None => Ok(None),
        };
    };
    if url.optional_text()?.is_none() {
        return Ok(None);
    }
    let needed = |key: &str| {
        section.read(key, Field::filled_text)?.ok_or_else(|| service.error(format_args!("needs a `{key}` for OAuth2")))
    };
    let scope = section.read("scope", Field::optional_text)?.flatten().map(|scope| Ok(("scope".into(), scope)));
    let more = entries(section, "token_form")?.into_iter().map(|(name, field)| Ok((name.into(), field.scalar()?)));
    let in_form = section.read("client_auth", |field| field.choice(&[("basic", false), ("form", true)]))?;
    Ok(Some(Grant {
        url: Hidden(fixed_url(&url)?),
        client_id: needed("client_id")?,
        client_secret: Hidden(needed("client_secret")?),
        in_form: in_form.unwrap_or(false),
        form: Hidden(scope.into_iter().chain(more).collect::<Result<_>>()?),
    }))
}

pub(super) fn fixed_url(field: &Field<'_>) -> Result<String> {
    let url = field.filled_text()?;
    match Template::parse_url(&url).map_err(|complaint| field.error(complaint))?.names().is_empty() {
        true => Ok(url),
        false => Err(field.error("cannot hold `{{…}}`, since every call shares the server")),
    }
}
