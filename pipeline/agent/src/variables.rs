//! `${NAME}` and `${NAME:-default}`. `$${` is a literal `${`.

use crate::source::Environment;

/// Replaces each variable once: what a variable holds is never expanded again.
/// An error is worded to follow the name of the key.
pub(crate) fn expand(mut text: &str, environment: Environment<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (inside, rest) = after.split_once('}').ok_or("has a `${` with no `}`; write `$${` for a literal `${`")?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if !is_name(name) || inside.contains("${") {
            return Err(
                "has a `${...}` that is not `${NAME}` or `${NAME:-default}`; write `$${` for a literal `${`".into()
            );
        }
        // As in the shell, a default also stands in for an empty value.
        let value = environment(name).filter(|value| !value.is_empty() || default.is_none());
        expanded.push_str(value.as_deref().or(default).ok_or_else(|| unset(name))?);
        text = rest;
    }
    Ok(expanded + text)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether `text` is plainly a variable's name, and not a key that someone put between the braces.
pub(crate) fn is_usual_name(text: &str) -> bool {
    is_name(text) && (text.len() <= 20 || !text.contains(|c: char| c.is_ascii_lowercase()))
}

fn unset(name: &str) -> String {
    if is_usual_name(name) {
        format!("needs the environment variable {name}, which is not set; set it with `export {name}=...`")
    } else {
        "names an environment variable that is not set; `${...}` takes a variable's name, not its value".into()
    }
}
