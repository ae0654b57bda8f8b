//! The clinic on the mock FHIR scheduler, which has `fhir.resources` judge all that it serves and receives.

use std::process::Stdio;

use antiphon_tests::harness::{Antiphon, Exit, repository};
use antiphon_tests::mocks::sdk_python;
use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

/// Its offset changes between the scripts' visits.
const ZONE: &str = "America/New_York";
/// The calls mostly wait, so they go side by side, each share on a scheduler of its own.
const SHARES: usize = 8;

/// Runs scripts against a new scheduler with these flags, and gives that scheduler's log too.
async fn run(test: Antiphon, flags: &str, environment: &[(&str, &str)]) -> (Exit, String) {
    let (folder, log) = (test.folder().to_owned(), test.folder().join("scheduler.log"));
    let mut mock = Command::new(sdk_python());
    mock.arg("-B").arg(repository("examples/clinic/fhir/mock_server.py")).args(flags.split_whitespace());
    mock.args(["--port", "0", "--validate", "--zone", ZONE, "--database"]).arg(folder.join("scratch.db"));
    let mock = mock.stdout(Stdio::piped()).stderr(std::fs::File::create(&log).unwrap()).kill_on_drop(true);
    let mut mock = mock.spawn().unwrap();
    let exports = BufReader::new(mock.stdout.take().unwrap()).lines().next_line().await.unwrap();
    let exports = exports.unwrap_or_else(|| panic!("{}", std::fs::read_to_string(&log).unwrap()));
    let test = test.envs(exports.split(' ').filter_map(|pair| pair.split_once('='))).env("CLINIC_TIME_ZONE", ZONE);
    let exit = test
        .clone()
        .envs(environment.iter().copied())
        .args(["--live", "--scratch"])
        .args([folder])
        .run("test", "")
        .await;
    let log = std::fs::read_to_string(log).unwrap();
    assert_eq!(exit.code, Some(0), "{flags}\n{}{}{log}", exit.stdout, exit.stderr);
    assert!(!log.contains("INVALID") && !log.contains("Traceback"), "{log}");
    (exit, log)
}

/// A script in which Noah's parent calls to cancel his visit. Each call has its further turns, and the status it leaves.
fn cancelling(calls: &[(&str, &str)]) -> Antiphon {
    let agent = repository("examples/clinic/agent.toml");
    let mut script = format!("agent = {agent:?}\nnow = '2019-03-01T09:00'\nfrom = '+14155550167'\n");
    for (number, (turns, status)) in calls.iter().enumerate() {
        script += &format!(
            "[[call]]
            name = 'call {number}'
            turns = ['I need to cancel', {turns}]
            rows = [{{ sql = 'SELECT status FROM appointments WHERE patient = 4', are = [{{ status = '{status}' }}] }}]\n"
        );
    }
    Antiphon::agent("").without_agents().and_agent("cancel.test.toml", &script)
}

fn count(log: &str, start: &str) -> usize {
    log.lines().filter(|line| line.starts_with(start)).count()
}

#[tokio::test]
async fn the_clinics_scripts_pass_unchanged_with_slow_replies_expiring_tokens_pages_and_conflicts() {
    let flags = "--delay 1.5 --token-life 12 --token-uses 4 --page-size 50 --lagging";
    let share = |number| Antiphon::file(repository("examples/clinic")).args(["--shard", &format!("{number}/{SHARES}")]);
    let runs = join_all((1..=SHARES).map(|number| run(share(number), flags, &[]))).await;
    let log: String = runs.into_iter().map(|(_, log)| log).collect();
    for met in ["200 POST /fhir", "409 POST /fhir", "401 GET"] {
        assert!(count(&log, met) > 0, "there was no `{met}`:\n{log}");
    }
    assert!(log.contains("_offset=50") && count(&log, "400") + count(&log, "422") == 0, "{log}");
}

#[tokio::test]
async fn each_fault_gets_its_own_sentence_and_no_write_is_sent_twice() {
    let unread = r#"{ say = "Noah, November 23rd 2014", says = "can't look that up", never = "no visit" }"#;
    let yes = |checks: &str| format!(r#""Noah, November 23rd 2014", {{ say = "yes", {checks} }}"#);
    let unknown = yes(r#"says = "can't tell whether", never = "is cancelled", message.text = "cancel""#);
    let conflict = yes(r#"says = "has just changed", never = "is cancelled", message = false"#);
    let made = yes(r#"says = "is cancelled", message = false"#);
    let writes = [
        ("hang", &unknown, "cancelled"),
        ("drop", &unknown, "cancelled"),
        ("html-200", &unknown, "booked"),
        ("html-502", &unknown, "booked"),
        ("409", &conflict, "booked"),
        ("", &made, "cancelled"),
    ];
    let calls = [&[(unread, "booked"); 2][..], &writes.map(|(_, turns, status)| (turns.as_str(), status))].concat();
    // Every request meets a token that has just run out, and Noah's family takes two pages.
    let faults = writes.map(|(fault, ..)| fault).join(" ");
    let flags = format!("--token-uses 1 --page-size 1 --reads html-200 html-502 --writes {faults}");
    let (exit, log) = run(cancelling(&calls), &flags, &[]).await;
    assert_eq!([count(&log, "401 POST /fhir"), log.matches("POST /fhir").count()], [6, 12], "{log}");
    assert!(log.contains("_offset=1") && exit.stderr.contains("an HTML page"), "{exit:#?}{log}");
}

#[tokio::test]
async fn wrong_credentials_are_no_reason_to_doubt_the_caller_and_are_not_logged() {
    let unread = r#""415 555 0167", { say = "November 23rd 2014", says = "can't look that up", never = "match" }"#;
    let (exit, log) = run(cancelling(&[(unread, "booked")]), "", &[("FHIR_CLIENT_SECRET", "last-years-secret")]).await;
    assert!(exit.stderr.contains("invalid_client") && !format!("{exit:?}").contains("last-years"), "{exit:#?}");
    assert!(!log.contains("/fhir"), "{log}");
}
