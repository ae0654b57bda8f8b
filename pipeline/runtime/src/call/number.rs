//! The caller's number, as flows and tools are given it.

/// The user of a SIP or `tel:` URI, without the punctuation that numbers are written with. Other text is the user.
pub(super) fn of_caller(from: &str) -> String {
    let address = ["sip:", "sips:", "tel:"].iter().find_map(|scheme| from.strip_prefix(scheme)).unwrap_or(from);
    let user = address.split(['@', ';']).next().unwrap_or_default().replace("%2B", "+").replace("%2b", "+");
    let is_number = user.chars().all(|c| c.is_ascii_digit() || "+-.() ".contains(c));
    if is_number { user.replace(['-', '.', '(', ')', ' '], "") } else { user }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_is_taken_out_of_its_address() {
        for from in ["sip:+16175550142@pbx.example:5060", "tel:+1-617-555-0142;ext=2", "+1 (617) 555-0142"] {
            assert_eq!(super::of_caller(from), "+16175550142");
        }
        assert_eq!(super::of_caller("sip:front-desk@pbx.example"), "front-desk");
    }
}
