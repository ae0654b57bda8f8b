//! Names, found by `dslim/bert-base-NER`.

use antiphon_providers::{ToolRound, ToolSpec};
use serde_json::json;

use crate::desk::{Desk, REDACT, call, talk};

/// What was asked | what is said | what the LLM gets. The people are fictional.
const HIDDEN: &str = "\
| Hi, this is Marisol Quintero, calling about my son. | Hi, this is [NAME_1] [NAME_2], calling about my son.
| It's for Siobhan O'Leary's daughter. | It's for [NAME_1] [NAME_2]'s daughter.
| Could you tell Kwame Boateng that I will be late? | Could you tell [NAME_1] [NAME_2] that I will be late?
| hi this is john smith i need an appointment | hi this is [NAME_1] [NAME_2] i need an appointment
| my daughter priya has a fever | my daughter [NAME_1] has a fever
| PLEASE ASK MARY JOHNSON TO CALL | PLEASE ASK [NAME_1] [NAME_2] TO CALL
| Will Baker will come, and he will pay. | [NAME_1] [NAME_2] will come, and he will pay.
| I'm José Álvarez-Núñez. | I'm [NAME_1] [NAME_2]-[NAME_3].
| My name is River. | My name is [NAME_1].
What is your last name? | Brook. | [NAME_1].
| It's Nguyen, N-G-U-Y-E-N. | It's [NAME_1], [NAME_1].
| Can you book Imani Tuesday? | Can you book [NAME_1] Tuesday?
| it is for peter stone | it is for [NAME_1] [NAME_2]
| My son has a rash, can I give him Tylenol? | My son has a rash, can I give him Tylenol?
| Do you open on Monday in Chicago? | Do you open on Monday in Chicago?
| can i mark the bill as paid on friday | can i mark the bill as paid on friday
What is your name? | Why do you need that? | Why do you need that?";

#[tokio::test]
async fn people_are_hidden_in_any_case_and_other_words_are_not() {
    let mut wrong = Vec::new();
    for row in HIDDEN.lines() {
        let [asked, said, sent] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        wrong.extend(Some(Desk::real(REDACT).await.sent(&[asked, said]).await).filter(|got| got != sent));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn a_name_is_found_at_the_end_of_a_sentence_longer_than_the_model_reads_at_once() {
    let said = "and then we waited for a long while ".repeat(40) + "until Marisol Quintero came";
    assert!(Desk::real(REDACT).await.sent(&[&said]).await.ends_with("until [NAME_1] [NAME_2] came"));
}

#[tokio::test]
async fn what_tools_and_flows_know_is_hidden_and_the_files_own_words_are_not() {
    let desk = Desk::real(&format!("{REDACT}\ngateway.never_redact = ['Imelda Voss', '555-010-9999']")).await;
    let mut request = talk(&["Is Imelda Voss on 555 010 9999? I'm Tobias Wren."]);
    let row = json!({"id": 412, "color": "green", "price": 12500, "firstName": "Hope", "dob": "2019-03-04", "member": 448219, "visit": "2026-03-09T09:30", "note": "Lives with Agnes Dupont."});
    request.rounds = vec![ToolRound {
        said: "One moment, Tobias.".into(),
        calls: vec![(call("find", json!({"who": "wren"})), row.to_string())],
    }];
    let description = r#"Write it as one of ["Leo Marchetti","Ada Marchetti"]."#.into();
    request.tools = vec![ToolSpec {
        name: "answer_question".into(),
        description,
        parameters: json!({"properties": {"member": {"type": "integer"}}}),
    }];
    let notes = "The caller has been asked \"Is it for Felix Oyelaran?\".\nIt is Monday 2026-03-02.\n{\"rows\":[{\"phone\":\"+1 415 555 0132\"}]}";
    desk.ask(Some(notes), request).await;

    let sent = format!("{:?}", desk.model.last()).to_lowercase();
    for secret in "tobias wren hope 2019 448219 agnes dupont leo marchetti felix oyelaran 0132".split(' ') {
        assert!(!sent.contains(secret), "{secret}: {sent}");
    }
    for public in [
        "dr. imelda voss is on 555-010-9999",
        "is imelda voss on 555 010 9999?",
        ":412,",
        "green",
        "12500",
        "2026-03-09t09:30",
        "2026-03-02",
    ] {
        assert!(sent.contains(public), "{public}: {sent}");
    }
    assert_eq!(desk.model.last().tools[0].parameters["properties"]["member"]["type"], json!(["integer", "string"]));
    assert_eq!(desk.given("[PHONE_1]").await, Some("+1 415 555 0132".into()));
}
