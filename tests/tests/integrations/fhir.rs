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

/// Noah's parent cancels his visit, and the turns after "Noah" go as given.
async fn cancelling(flags: &str, environment: &[(&str, &str)], turns: &str, status: &str) -> (Exit, String) {
    let script = format!(
        r#"agent = {:?}
        now = "2019-03-01T09:00"
        from = "+14155550167"
        [[call]]
        name = "cancels"
        turns = ["I need to cancel", {turns}]
        rows = [{{ sql = "SELECT status FROM appointments WHERE patient = 4", are = [{{ status = "{status}" }}] }}]"#,
        repository("examples/clinic/agent.toml"),
    );
    run(Antiphon::agent("").without_agents().and_agent("cancel.test.toml", &script), flags, environment).await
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
async fn a_write_that_may_have_been_made_is_sent_once_and_is_neither_claimed_nor_denied() {
    let turns = r#""Noah, November 23rd 2014",
        { say = "yes", results.cancel = "unknown", says = "can't tell whether", never = "is cancelled", message.text = "cancel" }"#;
    let faults = [("hang", "cancelled"), ("drop", "cancelled"), ("html-200", "booked"), ("html-502", "booked")];
    let calls = faults.map(async |(fault, status)| cancelling(&format!("--writes {fault}"), &[], turns, status).await);
    for (_, log) in join_all(calls).await {
        assert_eq!(log.matches("POST /fhir").count(), 1, "{log}");
    }
}

#[tokio::test]
async fn a_token_that_runs_out_just_before_the_write_goes_unnoticed_by_the_caller() {
    let turns = r#""Noah, November 23rd 2014", { say = "yes", says = "is cancelled", message = false }"#;
    let (_, log) = cancelling("--token-uses 1", &[], turns, "cancelled").await;
    assert_eq!([count(&log, "401 POST /fhir"), count(&log, "200 POST /fhir")], [1, 1], "{log}");
}

#[tokio::test]
async fn a_conflict_an_error_page_and_wrong_credentials_each_get_their_own_sentence() {
    let conflict = r#""Noah, November 23rd 2014", { say = "yes", says = "has just changed", never = "is cancelled" }"#;
    // Noah and his sister take two pages.
    let (_, log) = cancelling("--writes 409 --page-size 1", &[], conflict, "booked").await;
    assert!(log.contains("_offset=1"), "{log}");

    let unread = r#"{ say = "Noah, November 23rd 2014", says = "can't look that up", never = "no visit" }"#;
    let (exit, _) = cancelling("--reads html-200", &[], unread, "booked").await;
    assert!(exit.stderr.contains("an HTML page"), "{exit:#?}");

    let unread = r#""415 555 0167", { say = "November 23rd 2014", says = "can't look that up", never = "match" }"#;
    let (exit, log) = cancelling("", &[("FHIR_CLIENT_SECRET", "last-years-secret")], unread, "booked").await;
    assert!(exit.stderr.contains("invalid_client") && !format!("{exit:?}").contains("last-years"), "{exit:#?}");
    assert!(!log.contains("/fhir"), "{log}");
}
