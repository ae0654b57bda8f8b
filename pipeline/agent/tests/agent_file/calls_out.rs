//! Whom an agent may ring.

use antiphon_agent::CallTarget;

use crate::load;

const FILE: &str = r#"
[calls_out]
allow = ["+1 (617) *", "2XX", "sip:*@pbx.example", "sip:desk@*.clinic.example:*", "${MORE:-}"]
deny = ["+1617976*", "sip:+1900*@*"]
"#;

fn allows(target: &str) -> Option<bool> {
    Some(load(FILE, &[]).unwrap().calls_out.allows(&CallTarget::parse(target)?))
}

#[test]
fn a_target_is_allowed_however_it_is_written() {
    let numbers = ["+16175550142", " +1 (617) 555-0142 ", "tel:+1-617-555-0142", "TEL:204"];
    let addresses = ["sip:amy@PBX.example", "sip:amy@pbx.example;transport=TLS", "sip:desk@a.clinic.example:5070"];
    for target in numbers.into_iter().chain(addresses) {
        assert_eq!(allows(target), Some(true), "{target}");
    }
    assert_eq!(
        CallTarget::parse("SIP:Amy@PBX.example;Transport=TCP").unwrap().to_string(),
        "sip:Amy@pbx.example;transport=tcp"
    );
}

#[test]
fn nothing_else_is() {
    let numbers = ["+1 617 976-0000", "+19005550100", "16175550142", "2045", "20"];
    let addresses = ["sip:amy@pbx.example.other.example", "sip:amy@pbx.example:25", "sips:amy@pbx.example"];
    for target in
        numbers.into_iter().chain(addresses).chain(["sip:+16175550142@other.example", "sip:+1-900-5@pbx.example"])
    {
        assert_eq!(allows(target), Some(false), "{target}");
    }
    assert!(!load("", &[]).unwrap().calls_out.allows(&CallTarget::parse("204").unwrap()));
}

#[test]
fn what_could_send_a_call_elsewhere_is_no_target() {
    let marked = ["sip:a@pbx.example;maddr=other.example", "sip:a@pbx.example?Route=x", "sip:a@b@pbx.example"];
    for target in marked.into_iter().chain(["sip:%2B1900@pbx.example", "+1617,9", "*72204", "204\r\nTo: x", "é", ""]) {
        assert_eq!(allows(target), None, "{target}");
    }
}

#[test]
fn a_bad_pattern_or_caller_id_names_its_key() {
    assert!(load("calls_out.allow = ['pbx.example']", &[]).unwrap_err().contains("`calls_out.allow` must hold"));
    assert!(
        load("calls_out.caller_id = 'Clinic'", &[]).unwrap_err().contains("`calls_out.caller_id` must be a number")
    );
}
