//! Reads a JSON object into a type, with errors in a client's terms and not in Rust's.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Null is the same as left out.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let mut json: Value = json.map_err(|cause| format!("the body is not JSON: {cause}"))?;
    if !json.is_object() {
        return Err("the body must be a JSON object".into());
    }
    drop_nulls(&mut json);
    serde_path_to_error::deserialize(json).map_err(|error| reword(&error.path().to_string(), error.inner().to_string()))
}

fn drop_nulls(json: &mut Value) {
    if let Value::Object(fields) = json {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

fn reword(path: &str, error: String) -> String {
    if let Some(field) = error.strip_prefix("missing field ") {
        return if path == "." { format!("{field} is missing") } else { format!("`{path}` needs {field}") };
    }
    let wanted = match error.rsplit_once(", expected ").filter(|_| error.starts_with("invalid ")) {
        Some((_, "a string")) => "text",
        Some((_, "a boolean")) => "true or false",
        Some((_, "a sequence")) => "a list",
        Some((_, "u32" | "u64" | "usize")) => "a whole number that is neither negative nor huge",
        Some((_, wanted)) if wanted == "a map" || wanted.starts_with("struct ") => "an object",
        _ if error.starts_with("unknown field ") => return error,
        _ => return format!("`{path}` is wrong: {error}"),
    };
    format!("`{path}` must be {wanted}")
}
