//! Scripts that are wrong, or only saved oddly.

use antiphon_tests::harness::Antiphon;

use crate::Service;
use crate::scripted::{assert_passes, cinema};

#[tokio::test]
async fn a_mistake_is_named_with_its_line_and_no_call_is_made() {
    let turn = |turn: &str| format!("[[call]]\nturns = [{{ press = '2' }}]\n[[call]]\nturns = [{{ {turn} }}]");
    let top = |key: &str| format!("\n\n\n{key}\n[[call]]\nturns = [{{ press = '2' }}]");
    let mistakes = [
        (turn("say = 'a', sais = 'b'"), "did you mean `call.turns.says`?"),
        (turn("say = 'a', press = '1'"), "cannot share a turn"),
        (turn("say = ' '"), "is empty"),
        (turn("press = 'one'"), "the keys 0 to 9"),
        (turn("says = '?'"), "no words"),
        (turn("tools = ['tkae']"), "did you mean `take`?"),
        (turn("with.take.sat = 1"), "did you mean `seat`?"),
        (turn("results.take = 'fine'"), "`conflict`"),
        (turn("source = 'flows'"), "did you mean `flow`?"),
        (turn("ends = true"), "\"hang_up\" or \"transfer\""),
        (turn("rows = { sql = 'DELETE FROM seats', are = [] }"), "may only read"),
        (turn("rows = { sql = 'SELECT 1' }"), "needs `sql` and `are`"),
        (turn("setup = 'DELETE FROM seats WHERE at = :then'"), "unknown parameter `then`"),
        (top("version = 2"), "this release reads version 1"),
        (top("agent = 'gone.toml'"), "names no file"),
        (top("now = '2031-02-31T09:00'"), "must be a time"),
        (top("now = 2031-02-03T09:00:00+01:00"), "with no offset"),
        (top("from = 5550123"), "text in quotes"),
        (top("stub.flims = 'ok'"), "did you mean `films`?"),
        (top("stub.films = []"), "has no answer"),
        (top("stub.films = { result = 404, rows = [] }"), "remove one of them"),
        (top("stub.films.delay = 3"), "did you mean \"3s\"?"),
        (top("[[call]]"), "has no turns"),
        (top("never = “sorry”"), "curly quotes"),
    ];
    let service = Service::start().await;
    for (script, complaint) in mistakes {
        let exit = cinema(&script, &service).run("test", "").await;
        let is_named = exit.stderr.starts_with("error: a.test.toml:4: ") && exit.stderr.contains(complaint);
        assert!(is_named && exit.code == Some(2) && exit.stdout.is_empty(), "{script}\n{exit:?}");
    }
    assert!(service.requests().is_empty());
}

#[tokio::test]
async fn nothing_to_run_is_an_error_and_never_a_pass() {
    let service = Service::start().await;
    let commands = [
        (cinema("", &service), "there is no call"),
        (cinema("call = []", &service), "there is no call"),
        (cinema("[[call]]\nturns = ['Hi']", &service).args(["--only", "refund"]), "no call has \"refund\""),
        (cinema("[[call]]\nturns = ['Hi']", &service).args(["agent.toml"]), "this is an agent file"),
        (Antiphon::file("."), "holds no file named *.test.toml"),
        (Antiphon::file("gone.test.toml"), "cannot read the script"),
    ];
    for (command, complaint) in commands {
        let exit = command.run("test", "").await;
        assert!(exit.code == Some(2) && exit.stderr.contains(complaint), "{exit:?}");
    }
}

#[tokio::test]
async fn a_script_saved_by_notepad_reads_as_a_clean_one_does() {
    let script = "\u{feff}[[call]]\r\n\r\nturns = [\r\n  { press = '1', says = 'Which seat?' },\r\n]\r\n";
    let service = Service::start().await;
    for bytes in [script.into(), script.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        assert_passes(&cinema(bytes, &service).run("test", "").await, 1);
    }
}
