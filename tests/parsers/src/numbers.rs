//! Telephone numbers and addresses, as carriers, callers and agent files write them.

use std::sync::LazyLock;

use antiphon_agent::AgentFile;

use crate::switchboard::{Desk, Switchboard};

#[path = "../../../pipeline/runtime/src/call/number.rs"]
mod caller;

#[path = "../../../server/src/serve/numbers.rs"]
mod dialled;

#[allow(dead_code, reason = "a call uses the rest")]
#[path = "../../../pipeline/runtime/src/returns.rs"]
mod returns;

#[path = "../../../pipeline/agent/src/calls_out/target.rs"]
mod target;

#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../../server/src/http/twilio/twiml.rs"]
mod twiml;

static BOARD: LazyLock<Switchboard> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let desk = |(name, number)| {
        let path = folder.path().join("agent.toml");
        std::fs::write(&path, format!("name = '{name}'\nnumbers = ['{number}']")).unwrap();
        std::sync::Arc::new(Desk { file: AgentFile::load(&path).unwrap() })
    };
    Switchboard {
        desks: [("boston", "+1 617 555 0100"), ("london", "020 7946 0018"), ("desk", "200")].map(desk).into(),
    }
});

/// A number or an address; and on the next line another, a pattern or a transfer's header.
pub fn numbers(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (one, other) = text.split_once('\n').unwrap_or((&text, ""));
    crate::store::search(one, other);
    dialled::desk_for(&BOARD, &[one.into(), other.into()], None);
    check_return(&caller::of_caller(one), other);
    check_target(one, other);
    if let Some(dial) = twiml::Twiml::dial(one, Some(other)) {
        assert_eq!(dial.document().matches('<').count(), 7, "only the prolog and three elements");
    }
}

fn check_return(caller: &str, header: &str) {
    let (file, returns) = (&BOARD.desks[0].file, returns::Returns::default());
    let trail = returns::trail(Some(header), file, "call");
    assert!(trail.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' '));
    let _departure = returns.expect(file, "call", caller);
    returns.recognise(file, caller, Some(header));
    assert!(returns.recognise(file, "", Some(&trail)));
}

fn check_target(written: &str, pattern: &str) {
    let pattern = target::Pattern::parse(pattern);
    let Some(target) = target::CallTarget::parse(written) else { return };
    let dialled = target.to_string();
    assert!(dialled.bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(target::CallTarget::parse(&dialled).as_ref(), Some(&target), "what is dialled is what was checked");
    let address = dialled.split(';').next().unwrap();
    assert!(target::Pattern::parse(address).unwrap().matches(&target));
    if let Some(pattern) = pattern {
        assert!(pattern.catches(&target) || !pattern.matches(&target), "a pattern denies all that it would allow");
    }
}
