//! One anchor between a call's monotonic stamps and the wall clock.

use std::time::{Instant, SystemTime};

use antiphon_core::Moment;

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    began: Instant,
    wall: SystemTime,
}

impl Clock {
    pub(crate) fn since(began: Instant) -> Self {
        Self { began, wall: SystemTime::now() - began.elapsed() }
    }

    pub(crate) fn now(&self) -> Moment {
        self.moment(Instant::now())
    }

    pub(crate) fn moment(&self, at: Instant) -> Moment {
        Moment(at.saturating_duration_since(self.began))
    }

    pub(crate) fn instant(&self, at: Moment) -> Instant {
        self.began + at.0
    }

    pub(crate) fn wall(&self, at: Moment) -> SystemTime {
        self.wall + at.0
    }
}
