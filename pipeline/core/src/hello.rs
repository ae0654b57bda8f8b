//! Lets somebody whom we have rung for a transfer finish their "Front desk, this is Amy" before we say why.

use std::time::Duration;

use crate::Moment;

const TIME_TO_BEGIN: Duration = Duration::from_millis(1_500);
const END_OF_A_GREETING: Duration = Duration::from_millis(500);
/// A caller is waiting meanwhile.
const LONGEST: Duration = Duration::from_secs(5);

/// The wait for a greeting, by sound alone.
#[derive(Debug)]
pub struct Hello {
    latest: Moment,
    over: Moment,
}

impl Hello {
    /// Begins as the call is answered.
    pub fn after(answered: Moment) -> Self {
        Self { latest: answered + LONGEST, over: answered + TIME_TO_BEGIN }
    }

    /// They have begun to speak.
    pub fn on_speech(&mut self) {
        self.over = self.latest;
    }

    /// They have been quiet since this moment.
    pub fn on_pause(&mut self, since: Moment) {
        self.over = self.latest.min(since + END_OF_A_GREETING);
    }

    /// When it is our turn, unless they go on.
    pub fn over(&self) -> Moment {
        self.over
    }
}
