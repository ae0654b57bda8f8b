//! `{{vars.name}}` in any text.

use toml::de::DeValue;

use super::merge;
use crate::error::{Result, nearest, one_of};
use crate::field::Field;

const PREFIX: &str = "vars.";

fn value(field: &Field<'_>) -> Result<String> {
    if !field.value.is_str() {
        return field.scalar();
    }
    let text = field.expanded()?;
    if mentions(&text).next().is_some() {
        return Err(field.error("holds `{{vars...}}`, and one of [vars] cannot be made from another"));
    }
    Ok(text)
}

/// Each `{{vars.name}}` as it is written, with the name, and whether a filter follows it.
fn mentions(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, &str, bool)> {
    text.match_indices("}}").filter_map(|(close, _)| {
        let open = text[..close].rfind("{{")?;
        let inside = text[open + 2..close].trim().strip_prefix(PREFIX).filter(|inside| !inside.contains('}'))?;
        let (name, filter) = inside.split_once('|').map_or((inside, false), |(name, _)| (name.trim(), true));
        Some((open..close + 2, name, filter))
    })
}

impl Field<'_> {
    /// `text` with the value of each `{{vars.name}}`. One with a filter is left for the template.
    pub(crate) fn with_vars_filled(&self, text: &str) -> Result<String> {
        let (mut filled, mut from) = (String::new(), 0);
        for (span, name, has_filter) in mentions(text) {
            let value = self.var(name)?;
            if !has_filter {
                filled.extend([&text[from..span.start], &value]);
                from = span.end;
            }
        }
        Ok(filled + &text[from..])
    }

    /// Text in which each `{{vars.name}}` is known, and is left for a call to fill.
    pub fn text_with_vars(&self) -> Result<String> {
        let text = self.expanded()?;
        mentions(&text).try_for_each(|(_, name, _)| self.var(name).map(drop))?;
        Ok(text.trim().to_owned())
    }

    fn var(&self, name: &str) -> Result<String> {
        let vars = merge::table(self.source.top, "vars");
        if let Some((key, found)) = vars.and_then(|vars| vars.get_key_value(name)) {
            let (offset, mut found) = (key.span().start, found.get_ref());
            // Before the languages are parted, any of them will do.
            if let DeValue::Table(texts) = found
                && let Some(first) = texts.values().next().filter(|_| merge::is_by_language(texts))
            {
                found = first.get_ref();
            }
            let source = self.source.at(offset);
            return value(&Field { source, name: format!("{PREFIX}{name}"), offset, value: found });
        }
        let known: Vec<&str> = vars.into_iter().flatten().map(|(key, _)| &**key.get_ref()).collect();
        let suggestion = match nearest(name, &known) {
            Some(meant) => format!("did you mean `{PREFIX}{meant}`?"),
            None if known.is_empty() => "give it a value under [vars]".into(),
            None => format!("[vars] has {}", one_of(&known)),
        };
        let name: String = name.chars().take(64).collect();
        Err(self.error(format_args!("uses `{PREFIX}{name}`, which is not set; {suggestion}")))
    }
}
