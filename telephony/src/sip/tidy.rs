//! Rewrites the legal but unusual spellings that rsipstack misreads (RFC 4475 §3.1.1). The usual ones are untouched.

/// Tidies a start line and its unfolded headers.
pub(super) fn tidy(head: &str) -> String {
    let lines = head.split("\r\n").enumerate().map(|(number, line)| match line.split_once(':') {
        _ if number == 0 => escape_user(line),
        None => line.into(),
        Some((name, value)) => match name.trim().to_ascii_lowercase().as_str() {
            "via" | "v" => format!("{name}:{}", squeeze(value, "/:;=")),
            "from" | "f" | "to" | "t" | "record-route" => format!("{name}:{}", squeeze(value, ";=")),
            "contact" | "m" => format!("{name}:{}", escape_user(&squeeze(value, ";="))),
            _ => line.into(),
        },
    });
    lines.collect::<Vec<_>>().join("\r\n")
}

/// Drops the space around `marks`. In quotes it drops escaped control characters, and rounds angle brackets off.
fn squeeze(value: &str, marks: &str) -> String {
    let (mut tidied, mut quoted) = (String::with_capacity(value.len()), false);
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if quoted => match characters.next() {
                Some('<' | '>') => {}
                Some(escaped) if escaped.is_ascii_control() => {}
                escaped => tidied.extend(['\\'].into_iter().chain(escaped)),
            },
            '<' if quoted => tidied.push('('),
            '>' if quoted => tidied.push(')'),
            ' ' | '\t' if !quoted && tidied.ends_with(|last| marks.contains(last)) => {}
            _ => {
                if !quoted && marks.contains(character) {
                    tidied.truncate(tidied.trim_end().len());
                }
                quoted ^= character == '"';
                tidied.push(character);
            }
        }
    }
    tidied
}

/// Carriers put parameters in the user, as in `sip:+15550100;npdi@host`.
fn escape_user(text: &str) -> String {
    let user = text.find("sip:").or_else(|| text.find("sips:")).and_then(|start| {
        let end = start + text[start..].find(['@', ' ', '>', '"'])?;
        text[end..].starts_with('@').then_some(start..end)
    });
    let mut escaped = text.to_owned();
    if let Some(user) = user {
        escaped.replace_range(user.clone(), &text[user].replace(';', "%3B").replace('?', "%3F"));
    }
    escaped
}
