//! Each line's last field is a CRC-32C that runs on from the line before, so a changed, lost or moved line shows.

/// What follows the bytes that are summed.
const SEAL_BYTES: usize = r#","crc":"00000000"}"#.len();

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Checksum(u32);

impl Checksum {
    /// Makes a line of a JSON object that has at least one field.
    pub(crate) fn seal(&mut self, mut object: Vec<u8>) -> Vec<u8> {
        object.pop();
        let seal = self.after(&object);
        object.extend(seal.bytes().chain([b'\n']));
        object
    }

    /// Whether this line, without its line break, is the next one as it was written.
    pub(crate) fn accepts(&mut self, line: &[u8]) -> bool {
        let (fields, seal) = line.split_at(line.len().saturating_sub(SEAL_BYTES));
        self.after(fields).as_bytes() == seal
    }

    fn after(&mut self, fields: &[u8]) -> String {
        self.0 = crc32c::crc32c_append(self.0, fields);
        format!(r#","crc":"{:08x}"}}"#, self.0)
    }
}
