//! Numbers and dates of birth, in figures and in words.

use crate::desk::{Desk, REDACT};

/// What was asked | what is said | what the LLM gets | what a tool gets for its first placeholder.
const HIDDEN: &str = "\
| Call me on (415) 555-0132. | Call me on [PHONE_1]. | 4155550132
| It's +44 20 7946 0958, thanks | It's [PHONE_1], thanks | +442079460958
| four one five, five five five, oh one three two | [PHONE_1] | 4155550132
| Oh, it's eight hundred five five five twenty-one forty | Oh, it's [PHONE_1] | 8005552140
| oh seven double seven, uh, triple nine, one two three four | [PHONE_1] | 07779991234
| it's five five five for one to three, one more thing | it's [NUMBER_1], one more thing | 5554123
| My card is 4111 1111 1111 1111. | My card is [CARD_1]. | 4111111111111111
| The card ending in 4242. | The card ending in [NUMBER_1]. | 4242
| My member ID is XJK-448219. | My member ID is [NUMBER_1]. | XJK448219
| It's W 4 4 8 B 2 | It's [NUMBER_1] | W448B2
| member four hundred forty-eight thousand two hundred and nineteen | member [NUMBER_1] | 448219
| 448219 am I covered | [NUMBER_1] am I covered | 448219
Go on. | 0132 | [NUMBER_1] | 0132
| The last four are 4242. | The last four are [NUMBER_1]. | 4242
| member id is a b c one two three four | member id is [NUMBER_1] | ABC1234
| It's W-R-E-N, 415 555 0132. | It's [NAME_1], [PHONE_1]. | Wren
| It's 448,219. | It's [NUMBER_1]. | 448219
What are the last four digits? | Forty-two seventeen. | [NUMBER_1]. | 4217
| (keypad: 4417) | (keypad: [NUMBER_1]) | 4417
| I was born on March 5th, 1984. | I was born on [DOB_1]. | 1984-03-05
| the fifth of march nineteen eighty four | the [DOB_1] | 1984-03-05
| June twenty-first, two thousand and five | [DOB_1] | 2005-06-21
| march twenty nineteen eighty four | [DOB_1] | 1984-03-20
| It's 3/5/84. | It's [DOB_1]. | 1984-03-05
| 1984-03-05 | [DOB_1] | 1984-03-05
And her date of birth? | January 9th, 2026. | [DOB_1]. | 2026-01-09
And her date of birth? | three four nineteen | [DOB_1] | 2019-03-04
| His birthday is May 2nd, and we'd like to come on March 9th. | His birthday is [DOB_1], and we'd like to come on March 9th. | May 2nd
| Born April 3 1990 415 555 0132 | Born [DOB_1] [PHONE_1] | 1990-04-03";

#[tokio::test]
async fn they_reach_the_llm_as_placeholders_and_tools_in_their_plain_form() {
    let mut wrong = Vec::new();
    for row in HIDDEN.lines() {
        let [asked, said, sent, plain] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        let desk = Desk::new(REDACT);
        let got = desk.sent(&[asked, said]).await;
        let given = desk.given(&sent[sent.find('[').unwrap()..=sent.find(']').unwrap()]).await;
        if got != sent || given != Some(plain.into()) {
            wrong.push(format!("{said} gave {got} and {given:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn what_the_llm_needs_for_its_work_is_left_alone() {
    for said in [
        "Can we come on March 9th at ten thirty?",
        "Is 3/9/2026 free, at 9:30, 10:15 or 11 a.m.?",
        "We are two adults and one child, aged twelve.",
        "I work nine to five, and I paid $1,250.00 in 2024.",
        "It was 129.99, or fifteen thousand dollars.",
        "Oh, one may wait a second. May I have two?",
        "My number hasn't changed, so call at ten thirty.",
    ] {
        assert_eq!(Desk::new(REDACT).sent(&[said]).await, said);
    }
}

#[tokio::test]
async fn a_secret_keeps_its_placeholder_however_it_is_written_and_a_cut_read_back_is_hidden() {
    let desk = Desk::new(REDACT);
    let said = [
        "four one five five five five oh one three two",
        "That is 415-555-0132, born July 4, 1990?",
        "No.",
        "I have 415, July 4",
        "Stop.",
    ];
    desk.sent(&said).await;
    let sent: Vec<_> = desk.model.last().messages.into_iter().skip(1).map(|message| message.text).collect();
    assert_eq!(sent, ["[PHONE_1]", "That is [PHONE_1], born [DOB_1]?", "No.", "I have [NUMBER_1], [DOB_2]", "Stop."]);
}

#[tokio::test]
async fn no_run_of_digits_survives_however_it_is_said() {
    const WORDS: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let digits: Vec<_> = (0..random.usize(5..17)).map(|_| random.usize(..10)).collect();
        let (in_words, joint) = (random.bool(), random.choice([" ", "-", ", ", " uh "]).unwrap());
        let said: Vec<_> =
            digits.iter().map(|&digit| if in_words { WORDS[digit].into() } else { digit.to_string() }).collect();
        let (desk, said) = (Desk::new(REDACT), format!("Sure, it is {}.", said.join(joint)));
        let sent = desk.sent(&[&said]).await;
        let placeholder = sent.strip_prefix("Sure, it is ").and_then(|rest| rest.strip_suffix('.')).unwrap();
        let plain: String = digits.iter().map(usize::to_string).collect();
        assert!(placeholder.ends_with("_1]") && desk.given(placeholder).await == Some(plain.into()), "{said}: {sent}");
    }
}

#[tokio::test]
async fn no_text_makes_it_panic() {
    let pieces: Vec<_> = "march may 5 th 19 1984 twenty hundred double oh O ' ’ - . , : ( ) + / born name is A b as in é ٣ 字 \u{301} [ NAME _ to of"
        .split(' ')
        .collect();
    for seed in 0..2_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let said: String = (0..random.usize(1..12))
            .flat_map(|_| [pieces[random.usize(..pieces.len())], ["", " "][random.usize(..2)]])
            .collect();
        let desk = Desk::new(REDACT);
        desk.model.will_write(&[&said]);
        let outcome = desk.ask(Some(&said), crate::desk::talk(&[&said, &said])).await;
        assert!(!outcome.stamps.withheld() && desk.model.asked.lock().len() == 1, "{said}");
    }
}
