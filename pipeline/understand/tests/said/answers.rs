use antiphon_understand::{Heard, Request};

use crate::{NOW, check};

const READ_BACK: &str = "Move Mia to Tuesday, October 14th at 3:30 PM?";

fn confirms(heard: &Heard) -> Option<bool> {
    heard.clone().after(READ_BACK).confirmation(NOW)
}

#[test]
fn a_yes_has_many_forms() {
    check(
        confirms,
        &[(
            Some(true),
            &[
                "Yes.",
                "yeah",
                "Uh-huh.",
                "Mm-hmm.",
                "OK",
                "Sure, why not?",
                "That's right.",
                "that’s correct",
                "Sounds good to me.",
                "Um, yes please.",
                "Please.",
                "Go ahead and book it.",
                "No problem.",
                "Perfect, thank you.",
                "That'll work.",
                "Yes, Tuesday at 3:30.",
                "Tuesday works.",
                "yes the 14th is fine",
                "Yes, in the afternoon.",
                "That's it.",
                "I do.",
                "No, sorry, I mean yes.",
                "Yes. Do I need to bring anything?",
                "Yes, but can you text me the address?",
                "Alright.",
                "Yes, see you later.",
                "Yes, I don't have any other questions.",
                "Yes, next Tuesday.",
                "Yes?",
                "That's right. Which floor are you on?",
                "Okay great thanks bye",
            ],
        )],
    );
}

#[test]
fn any_doubt_takes_a_yes_back() {
    check(
        confirms,
        &[(
            Some(false),
            &[
                "No.",
                "Nope",
                "That's not right.",
                "That doesn't work.",
                "That won't really work for us.",
                "I don't think so.",
                "Absolutely not.",
                "Yes, but not Tuesday.",
                "Yes, actually no.",
                "yeah no",
                "Yes, wait.",
                "Okay, but with Dr. Lee.",
                "Yes, on Wednesday.",
                "Yes, at four.",
                "Sure, the 15th.",
                "Yes, in the morning.",
                "Can we do 4:30?",
                "Thursday.",
                "Yes, but can we do later?",
                "Right, but for my other son.",
                "Please don't.",
                "Don't book it.",
                "It is not.",
                "I'm not okay with that.",
                "No, that's fine.",
                "I can't make it.",
                "Yes, just not with him.",
                "I'd rather not.",
                "Okay, never mind.",
                "That's incorrect.",
                "I don't want to confirm.",
                "Yes, the week after next.",
                "Not good.",
            ],
        )],
    );
}

#[test]
fn other_words_are_no_answer() {
    check(
        confirms,
        &[(
            None,
            &[
                "",
                "Hmm.",
                "I don't know.",
                "I'm not sure.",
                "Maybe.",
                "Is that right?",
                "I need a good dentist.",
                "Good morning.",
                "Sorry, what?",
                "Okay, can you say that again?",
                "Yes, but",
                "Hold on.",
                "Where do I park?",
                "Thank you.",
                "you",
                "Is the doctor good?",
                "Let me check if that works.",
                "I have to work.",
                "Did you say Wednesday? Say that again.",
                "I need to ask my wife if that's okay.",
                "Do I need to confirm?",
                "Okay, let me think.",
                "Okay, so",
            ],
        )],
    );
}

#[test]
fn the_no_of_a_correction_is_no_answer() {
    check(
        Heard::answer,
        &[(None, &["Tuesday, no, Wednesday", "at 3, no, 4"]), (Some(false), &["Tuesday? No.", "No, Wednesday"])],
    );
}

#[test]
fn thanks_declines_an_offer_of_more() {
    check(
        |heard| heard.clone().after("Is there anything else?").confirmation(NOW),
        &[
            (
                Some(false),
                &[
                    "That's it, thanks.",
                    "That's all for today.",
                    "I'm good.",
                    "No thanks.",
                    "Thank you, bye.",
                    "We're all set.",
                    "No, thanks again.",
                    "You've been a big help, thank you.",
                ],
            ),
            (Some(true), &["Yes.", "Yeah, one more thing."]),
            (None, &["Thanks, I need to cancel my son's visit too.", "What are your hours?", "Can I come on Friday?"]),
        ],
    );
}

#[test]
fn a_read_back_of_a_birth_date_may_be_echoed() {
    check(
        |heard| heard.confirmation(NOW),
        &[
            (
                Some(true),
                &["March 4th, 2019, is that right? > Yes, March 4th.", "Shall I book a visit? > Yes, on Friday."],
            ),
            (Some(false), &["March 4th, 2019, is that right? > March 5th."]),
        ],
    );
}

#[test]
fn requests_about_the_talk() {
    check(
        Heard::request,
        &[
            (
                Some(Request::Repeat),
                &["What?", "Sorry?", "Could you repeat that?", "I didn't catch that.", "Um, what were the options?"],
            ),
            (Some(Request::GiveUp), &["Never mind.", "Oh, forget it.", "I'll call back later.", "Stop."]),
            (Some(Request::Wait), &["Hold on.", "One second, please.", "Let me find the card.", "Just a moment"]),
            (Some(Request::DontKnow), &["I don't know.", "I don't have it with me.", "I can't remember"]),
            (Some(Request::Goodbye), &["Bye.", "No, that's all, thank you.", "Okay, that's it for today."]),
            (
                None,
                &[
                    "What are your hours?",
                    "Sorry, Wednesday.",
                    "I want a second opinion.",
                    "I need a repeat prescription.",
                    "Yes.",
                ],
            ),
        ],
    );
}

#[test]
fn questions_need_no_mark() {
    check(
        Heard::is_question,
        &[
            (true, &["where do I park", "Oh, wait, do you take Aetna", "You're open Saturday?"]),
            (false, &["Tuesday is fine.", "Will", "I can do Friday."]),
        ],
    );
}

#[test]
fn a_keyword_is_whole_words_and_can_be_denied() {
    check(
        |heard| heard.has_phrase("emergency") || heard.has_phrase("can't breathe") || heard.has_phrase("not breathing"),
        &[
            (
                true,
                &[
                    "It's an EMERGENCY!",
                    "No, emergency!",
                    "she cannot breathe",
                    "He isn't breathing",
                    "no it's an emergency",
                ],
            ),
            (
                false,
                &[
                    "It's not an emergency.",
                    "It isn't really an emergency",
                    "a non-emergency visit",
                    "emergencies",
                    "she can breathe",
                ],
            ),
        ],
    );
}
