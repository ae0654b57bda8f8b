//! `[[webhooks]]`, `max_calls` and the fallback number.

use antiphon_agent::WebhookEvent;

use crate::load;

/// The bytes of `0123456789abcdefghijklmn`.
const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1u";

#[test]
fn a_webhook_gets_every_event_unless_it_lists_some_and_an_empty_address_turns_it_off() {
    let file = format!(
        "[[webhooks]]\nurl = 'https://a.example/t0ken'\nsecret = '{SECRET}'\n\
         [[webhooks]]\nurl = 'http://b.example'\nsecret = ['{SECRET}', '{SECRET}']\nevents = 'call.ended'\n\
         [[webhooks]]\nurl = '${{HOOK:-}}'\nsecret = '${{HOOK_SECRET:-}}'"
    );
    let webhooks = load(&file, &[]).unwrap().webhooks;
    let [all, some] = &webhooks[..] else { panic!("{webhooks:?}") };
    assert_eq!((all.events.len(), &all.keys[..]), (4, &[b"0123456789abcdefghijklmn".to_vec()][..]));
    assert_eq!((&some.events[..], some.keys.len()), (&[WebhookEvent::CallEnded][..], 2));
    assert!(!format!("{all:?}").contains("t0ken"));
}

#[test]
fn a_fallback_number_is_a_number_or_a_uri() {
    let number = |written: &str| load(&format!("fallback.number = '{written}'"), &[]).unwrap().fallback.number;
    assert_eq!(number("+1 (555) 555-0100").as_deref(), Some("tel:+15555550100"));
    assert_eq!(number("sip:desk@pbx.example").as_deref(), Some("sip:desk@pbx.example"));
    assert_eq!(number("${FRONT_DESK:-}"), None);
}

#[test]
fn each_mistake_is_named_at_its_line_and_repeats_no_secret() {
    let hook = |rest: &str| format!("[[webhooks]]\nurl = 'https://a.example'\n{rest}");
    let whole = hook(&format!("secret = '{SECRET}'\n"));
    for (file, line, cause) in [
        (hook(""), 2, "needs a `secret`"),
        (hook("secret = 'hunter2'"), 4, "openssl rand"),
        (hook("events = ['call.end']"), 4, "did you mean `call.ended`?"),
        (hook("events = []"), 4, "leave it out"),
        (whole.repeat(2), 6, "an earlier webhook"),
        ("[[webhooks]]\nurl = 'a.example/hunter2'".into(), 3, "a whole address"),
        ("[[webhooks]]\nevents = 'call.turn'".into(), 2, "needs a `url`"),
        ("max_calls = 0".into(), 2, "from 1 to"),
        ("fallback.number = 'the desk'".into(), 2, "+15555550100"),
        ("fallback.number = \"sip:a@b\\r\\nX: y\"".into(), 2, "must be a URI"),
    ] {
        let error = load(&file, &[]).unwrap_err();
        assert!(error.starts_with(&format!("agent.toml:{line}: ")) && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}
