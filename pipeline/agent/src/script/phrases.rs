//! What the dialog says for itself, between a flow's own words.

use crate::error::Result;
use crate::file::spoken;
use crate::section::Section;

macro_rules! phrases {
    ($($name:ident = $default:literal, $when:literal;)*) => {
        /// What the dialog says for itself, between a flow's own words.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Phrases {
            $(#[doc = $when] pub $name: String,)*
        }

        impl Phrases {
            /// Each key of `[phrases]`, and its text.
            pub fn all(&self) -> Vec<(&'static str, &str)> {
                vec![$((stringify!($name), &self.$name)),*]
            }

            pub(crate) fn read(top: &Section<'_>) -> Result<Self> {
                let section = top.section("phrases", &[$(stringify!($name)),*])?;
                Ok(Self { $($name: section.read(stringify!($name), spoken)?.unwrap_or_else(|| $default.into())),* })
            }
        }
    };
}

phrases! {
    anything_else = "Is there anything else?", "A flow has ended.";
    how_can_i_help = "What can I do for you?", "The caller wants something more, and has not said what.";
    next_one = "Now for the next one.", "A task that was asked for twice begins again.";
    goodbye = "Thanks for calling. Goodbye.", "The caller has finished.";
    goodbye_out = "Thanks for your time. Goodbye.", "The same in a call that we made.";
    missed = "Sorry, I didn't get that.", "An answer was not understood.";
    yes_or_no = "Please say yes or no.", "That answer was to a `yes_no` step.";
    spell = "Could you spell the name for me, one letter at a time?", "That answer was to a `name` step.";
    which_one = "Which one?", "An answer fitted more than one option.";
    not_that_time = "That time isn't free.", "The exact time that was asked for is not among the options.";
    which_year = "And what year?", "A `past_date` had no year.";
    go_on = "Go on.", "Only the first digits have come.";
    take_your_time = "Take your time.", "The caller asked for a moment.";
    hear_all = "I need you to hear all of this first.", "A yes came before the end of a `hear_all` step.";
    declined = "Okay, I'll leave that.", "The caller gave up, or said no at a step with no `on.no`.";
    no_more = "Those are all that I have.", "Every option has been turned down.";
    did_you_mean = "Let me check that I have that right.", "A hosted LLM's reading of an answer is read back.";
    is_that_right = "Is that right?", "It follows that reading.";
    keypad_yes_no = "Press 1 for yes, or 2 for no.", "A `yes_no` step has been missed twice.";
    keypad_digits = "Please type it on your keypad, then press pound.", "The same for `digits` and `phone`.";
    keypad_date = "Please type two digits for the month, then two for the day.", "The same for `date` and `time_range`.";
    keypad_past_date = "Please type two digits for the month, two for the day, and four for the year.", "The same for `past_date`.";
    keypad_time = "Please type the hour, then two digits for the minutes, then press pound.", "The same for `time`.";
    keypad_choice = "Press 1 for the first, 2 for the second, and so on.", "The same for `choice`.";
    keypad_name = "Please spell the name on your keypad, one key for each letter, then press pound.", "The same for `name`.";
    not_read = "Sorry, I can't look that up right now.", "A tool that reads has failed.";
    not_written = "Sorry, that didn't go through.", "A tool that writes has failed.";
    maybe_written = "Sorry, I can't tell whether that went through.", "A tool that writes gave no answer.";
    staff_told = "I've left a message for our staff to check it.", "It follows that, once the message is stored.";
    transferring = "I'll put you through.", "The LLM transfers the call without a word.";
    not_transferred = "Sorry, I can't put you through right now.", "A transfer failed, and no branch is named for that.";
    stuck = "Sorry, I can't finish that on this call.", "A flow with no `on.fail` has failed.";
}
