//! Who answers, with the embedded recogniser and voice, and real recordings at the far end.

use antiphon_tests::harness::speech::{JOHN, recording, silence, spoken};
use antiphon_tests::harness::{Antiphon, Server};

use crate::desk::ms;
use crate::{OPENING, REMINDER, VOICEMAIL, answered, ended, said, tone, until};

/// Asterisk's prompts, one after another as its voicemail plays them.
fn prompts(names: &str) -> Vec<i16> {
    names.split(' ').flat_map(|name| [recording(name), silence(ms(250))].concat()).collect()
}

async fn is_a_machine(server: &Server, greeting: Vec<i16>, cause: &str) {
    let (callee, id) = answered(server).await;
    let over = callee.says(&greeting).await;
    let record = ended(server, &id).await;
    assert_eq!([&record["answered_by"], &record["end_cause"]], ["machine", cause], "{record:#}");
    let heard = callee.heard().audible();
    assert_eq!(heard, callee.heard_since(over).audible(), "it talked over the greeting: {record:#}");
    if cause == "machine" {
        assert!(heard.is_zero());
    } else {
        assert!(said(&record) == [VOICEMAIL] && heard > ms(1_000), "{record:#}");
    }
}

async fn is_a_person(server: &Server, greeting: Vec<i16>) {
    let (callee, id) = answered(server).await;
    let over = callee.says(&greeting).await;
    let record = until(server, &id, |record| !said(record).is_empty()).await;
    assert!(record["answered_by"] == "person" && said(&record) == [OPENING], "{record:#}");
    assert_eq!(callee.heard().audible(), callee.heard_since(over).audible(), "it talked over them: {record:#}");
    callee.hangs_up().await;
}

#[tokio::test]
async fn people_get_the_opening_and_machines_get_the_message() {
    // A slow machine may take long over the words, but must not give up on them.
    let settings = "name = \"agent\"\nunmatched.say = \"Sorry?\"\nstt.timeout = \"1m\"\ntts.timeout = \"1m\"";
    let talkative =
        spoken(JOHN, "Yeah hi sorry I was just getting the kids out of the car and the dog got loose.").await;
    let own_greeting = spoken(JOHN, "Hi you've reached Sam and I can't come to the phone so leave me a message.").await;
    let server = Antiphon::agent(&format!("{settings}{REMINDER}")).serve().await;
    let unavailable = prompts("vm-theperson digits/2 digits/0 digits/4 vm-isunavail vm-intro");
    let one_line = async {
        is_a_machine(&server, [unavailable, recording("beep")].concat(), "voicemail_left").await;
        is_a_person(&server, recording("hello")).await;
        is_a_person(&server, talkative).await;
    };
    let another = async {
        is_a_machine(&server, [own_greeting, silence(ms(1_000)), tone(1_000.0, 400)].concat(), "voicemail_left").await;
        is_a_machine(&server, prompts("vm-nobodyavail"), "voicemail_left").await;
        is_a_machine(&server, recording("vm-mailboxfull"), "machine").await;
    };
    tokio::join!(one_line, another);
}
