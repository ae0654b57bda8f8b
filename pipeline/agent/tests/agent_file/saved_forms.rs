//! A file reads the same however an editor saved it.

use crate::load_bytes;

const TEXT: &str = "name = \"cafe\"\ngreeting = \"Café “Olé”\"\nprompt = \"\"\"\nOne.\nTwo.\n\"\"\"\n";

#[test]
fn byte_order_marks_line_endings_and_utf16_change_nothing() {
    let windows = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
    let forms = [
        TEXT.into(),
        windows.clone().into_bytes(),
        TEXT.replace('\n', "\r").into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        TEXT.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for bytes in forms {
        let agent = load_bytes(&bytes, &[]).unwrap();
        assert_eq!((agent.greeting.unwrap().as_str(), agent.prompt.unwrap().as_str()), ("Café “Olé”", "One.\nTwo."));
    }
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    let error = load_bytes(b"name = 'cafe'\r\ngreeting = 'Caf\xe9'", &[]).unwrap_err();
    assert_eq!(error, "agent.toml:2: this line is not UTF-8 text; save it as UTF-8");
}
