//! `examples/clinic`, called over SIP. `scripts/bench clinic` makes all thirty of the parents' calls.

mod after_hours;
mod parent;
mod records;
mod voices;

use antiphon_tests::harness::{Antiphon, Call, Server, repository};
use futures_util::future::join_all;
use parent::parents;
use records::{Records, Verdict};
use serde_json::Value;

/// From the sample data. Mia's visit is the first.
const MIAS_PHONE: &str = "6175550142";
const MIAS_BIRTHDAY: &str = "03042016";

/// Two servers' models on two cores would starve each other into their timeouts.
static CORES: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// The example, with these tables laid over it. A parent who rings again has not come back from a transfer.
fn clinic(changes: &str) -> Antiphon {
    let example = repository("examples/clinic/agent.toml");
    let clinic = Antiphon::agent(&format!("include = {example:?}\ncalls_out.came_back_within = '0s'\n{changes}"));
    let targets = [("CLINIC_DESK", "desk"), ("CLINIC_NURSE", "nurse"), ("CLINIC_ON_CALL", "on-call")];
    clinic.env("CLINIC_TIME_ZONE", "UTC").envs(targets.map(|(name, user)| (name, format!("sip:{user}@127.0.0.1"))))
}

async fn press(call: &mut Call, keys: &str) -> Value {
    call.press(keys).await;
    call.reply().await
}

async fn answered(server: &Server, number: &str) -> Call {
    let mut phone = server.phone("clinic").await;
    phone.number = number.into();
    let mut call = server.dial_from(phone, &[]).await;
    call.reply().await;
    call
}

#[tokio::test(flavor = "multi_thread")]
async fn spoken_calls_move_book_cancel_and_confirm() {
    let _cores = CORES.lock().await;
    let (clinic, mut parents) = (clinic(""), parents()[..4].to_vec());
    let server = clinic.serve().await;
    let records = Records::open(&clinic);
    records.enrol(&parents);
    for parent in &mut parents {
        parent.rehearse().await;
    }
    // Synthesized speech differs from run to run, so a call may come to nothing. It may never write a wrong row.
    let calls = parents.iter_mut().map(async |parent| {
        let (before, mut transcript) = (records.visits(parent), String::new());
        for _ in 0..3 {
            transcript.extend(parent.call(&server).await.iter().map(|exchange| format!("{exchange}\n")));
            if records.judge(parent, &before) != Verdict::NothingWritten {
                break;
            }
        }
        assert_eq!(records.judge(parent, &before), Verdict::Done, "{transcript}");
    });
    join_all(calls).await;
}

/// One server does for both, since each first start voices all the clinic's sentences.
#[tokio::test(flavor = "multi_thread")]
async fn the_keypad_reaches_a_person_and_cancels_a_visit_for_good() {
    let _cores = CORES.lock().await;
    let clinic = clinic("[hours]\ndaily = '00:00-24:00'\nholidays = []");
    let server = clinic.serve().await;
    zero_transfers_by_refer_and_a_refusal_brings_the_agent_back(&server).await;
    a_kill_after_the_agent_says_that_it_is_done_loses_nothing(&clinic, server).await;
}

async fn a_kill_after_the_agent_says_that_it_is_done_loses_nothing(clinic: &Antiphon, server: Server) {
    let mut call = answered(&server, MIAS_PHONE).await;
    for keys in ["4", MIAS_BIRTHDAY, "642#"] {
        press(&mut call, keys).await;
    }
    assert_eq!(press(&mut call, "1").await["outcome"], "cancelled", "{:#}", call.record().await);
    server.signal("KILL").await;
    server.exit().await;
    let sql = "SELECT group_concat(id) FROM appointments WHERE status = 'cancelled'";
    assert_eq!(Records::open(clinic).0.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap(), "1");
}

async fn zero_transfers_by_refer_and_a_refusal_brings_the_agent_back(server: &Server) {
    let mut call = answered(server, "anonymous").await;
    assert_eq!(press(&mut call, "0").await["then"], "transfer");
    assert_eq!(call.transfer("486 Busy Here").await, "sip:desk@127.0.0.1");
    let back = call.reply().await;
    assert!(back["agent_text"].as_str().unwrap().contains("couldn't reach the front desk"), "{back}");
    assert_eq!(back["step"], "message.message");
    call.hang_up().await;
}
