//! Writes values for a script, so that whatever a caller said or a tool returned reads back as the same text.

use serde_json::Value;

/// On one line. TOML has no null, so a field that holds one is left out.
pub fn value(value: &Value) -> String {
    match value {
        Value::Null => text(""),
        Value::String(words) => text(words),
        Value::Number(number) if number.is_u64() && !number.is_i64() => text(&number.to_string()),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(self::value).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            table(&given.map(|(name, value)| format!("{} = {}", key(name), self::value(value))).collect::<Vec<_>>())
        }
    }
}

/// `entries` are written already.
pub fn table(entries: &[String]) -> String {
    if entries.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", entries.join(", ")) }
}

/// `${NAME}` would be read from the environment.
pub fn text(words: &str) -> String {
    quoted(&words.replace("${", "$${"))
}

pub fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}

fn quoted(words: &str) -> String {
    let escaped = words.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use antiphon_agent::scripted::Calls;
    use serde_json::json;

    #[test]
    fn any_text_reads_back_as_it_was() {
        let pieces =
            ["${HOME}", "$", "{", "}", "{{vars.x}}", "\"", "'''", "\\", "\n", "\r", "\0", "\u{7f}", "#", "é🙂", " "];
        let mut random = fastrand::Rng::with_seed(5);
        let mut text = || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let rows = json!((0..300).map(|_| json!({text(): text(), "list": [text(), 1.5e300, -1]})).collect::<Vec<_>>());
        let folder = tempfile::tempdir().unwrap();
        let script = format!("stub.find.rows = {}\n[[call]]\nturns = [\"Hello\"]", super::value(&rows));
        let agent = "name = \"a\"\ntools.find.url = \"http://127.0.0.1:9\"";
        for (name, text) in [("agent.toml", agent), ("a.test.toml", &script)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let read = Calls::load(&folder.path().join("a.test.toml"), &|_| Some("secret".into())).unwrap();
        assert_eq!(json!(read.calls[0].setting.stubs["find"][0].outcome.rows), rows);
    }
}
