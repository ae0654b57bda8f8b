//! `[sip]`: the headers of an INVITE that set a call's variables.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

/// A longer value is cut. It is the caller's text, and ends up in prompts.
const MOST_CHARACTERS: usize = 256;
const CREDENTIALS: [&str; 2] = ["authorization", "proxy-authorization"];

/// What an agent takes from the SIP of its calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sip {
    /// For each variable, the header that sets it.
    pub headers: BTreeMap<String, String>,
}

impl Sip {
    pub(crate) fn read(top: &Section<'_>, vars: &BTreeMap<String, String>) -> Result<Self> {
        let Some(table) = top.section("sip", &["headers"])?.read("headers", Field::section)? else {
            return Ok(Self::default());
        };
        let headers = table.fields().map(|(name, field)| {
            let header = field.filled_text()?;
            if !vars.contains_key(name) {
                Err(field.error(format_args!(
                    "needs a value for calls without the header; write {name} = \"\" under [vars]"
                )))
            } else if !header.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                Err(field.error("must be the name of a header, such as \"X-Account\""))
            } else if CREDENTIALS.contains(&header.to_ascii_lowercase().as_str()) {
                Err(field.error("names a header that holds credentials"))
            } else {
                Ok((name.to_owned(), header))
            }
        });
        Ok(Self { headers: headers.collect::<Result<_>>()? })
    }

    /// The variables of a call whose INVITE has these headers. One that is missing or empty leaves the default.
    pub fn variables(&self, header: impl Fn(&str) -> Option<String>) -> BTreeMap<String, String> {
        let given = self.headers.iter().filter_map(|(name, source)| {
            let value = header(source)?.replace(char::is_control, " ");
            Some((name.clone(), value.trim().chars().take(MOST_CHARACTERS).collect::<String>()))
        });
        given.filter(|(_, value)| !value.is_empty()).collect()
    }
}
