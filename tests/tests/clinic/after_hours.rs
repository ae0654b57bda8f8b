//! The clinic at 2 a.m. on a holiday, by the server's own clock.

use antiphon_tests::harness::{Server, speech};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::{CORES, answered, clinic, press};

const PHONE: &str = "+13125550118";

/// A zone in which it is now between two and three in the morning, and the date there.
fn zone_at_two() -> (String, jiff::civil::Date) {
    let zones = (-14..=12).map(|west: i32| format!("Etc/GMT{west:+}"));
    let mut clocks = zones.map(|zone| (Timestamp::now().to_zoned(TimeZone::get(&zone).unwrap()), zone));
    clocks.find(|(now, _)| now.hour() == 2).map(|(now, zone)| (zone, now.date())).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_at_two_on_a_holiday_reaches_the_nurse_on_call_or_leaves_a_message_that_outlasts_a_kill() {
    let _cores = CORES.lock().await;
    let words = speech::spoken(speech::JOHN, "Please call me about my daughter's school form.").await;
    let (zone, today) = zone_at_two();
    // It is open at all other times, so that only the holiday can be what closes it.
    let clinic = clinic(&format!("[hours]\ndaily = '00:00-24:00'\nholidays = [{today}]")).env("CLINIC_TIME_ZONE", zone);
    let server = clinic.serve().await;

    let mut call = ask_for_the_nurse(&server).await;
    assert_eq!(call.transfer("200 OK").await, "sip:on-call@127.0.0.1");
    let record = call.hung_up().await;
    assert_eq!(record["end_cause"], "transferred");
    assert!(record["turns"][0]["agent_text"].as_str().unwrap().contains("closed for the holiday"), "{record:#}");

    let mut call = ask_for_the_nurse(&server).await;
    call.transfer("486 Busy Here").await;
    assert_eq!(call.reply().await["step"], "message.message");
    let said = call.exchange(&words).await;
    assert_eq!(said["step"], "message.urgent", "{said:#}");
    assert_eq!(press(&mut call, "1").await["step"], "message.sure");
    call.press("1").await;
    let is_told = |text: Option<&str>| text.is_some_and(|text| text.contains("It's sent"));
    let told = call.until(|record| is_told(record["turns"].as_array().unwrap().last().unwrap()["agent_text"].as_str()));
    let id = told.await["id"].clone();
    server.signal("KILL").await;
    server.exit().await;

    let messages = clinic.start().await.api.get("/api/messages").await["messages"].clone();
    let kept = ["call_id", "call_back", "urgent", "text"].map(|key| &messages[0][key]);
    assert_eq!(json!(kept), json!([id, "3125550118", true, said["caller_text"]]), "{messages:#}");
    assert_eq!(messages.as_array().unwrap().len(), 1);
}

async fn ask_for_the_nurse(server: &Server) -> antiphon_tests::harness::Call {
    let mut call = answered(server, PHONE).await;
    assert_eq!(press(&mut call, "0").await["step"], "after_hours.urgent");
    assert_eq!(press(&mut call, "1").await["then"], "transfer");
    call
}
