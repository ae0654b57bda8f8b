//! Short, stable names for values.

use ring::digest::{SHA256, digest};
use serde::Serialize;

/// 128 bits of the SHA-256 of a value's JSON, in hex. They are stored, so this must not change between releases.
pub fn fingerprint(value: &impl Serialize) -> String {
    let hash = digest(&SHA256, &serde_json::to_vec(value).unwrap_or_default());
    hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
