//! The turn engine: no I/O, no clock, no threads.
//!
//! A [`Conversation`] is told each [`Event`] with the time, and answers with [`Action`]s. Everything with a race in
//! it (endpointing, speculation, ceilings, barge-in) is decided here, where a test can replay it.

mod action;
mod attempt;
mod budget;
mod conversation;
mod endpoint;
mod event;
mod health;
mod hearing;
mod hello;
mod history;
mod moment;
mod overload;
mod playback;
mod race;
mod reply;
mod report;
mod rhythm;
mod sentences;
mod settings;
pub mod speech;
mod step;
mod stored_form;
mod turn;
mod word_times;
mod words;

pub use action::{Action, AnsweredBy, HangUpCause, Input, Notice, Said, Speaker, Unasked};
pub use budget::{Budget, BudgetError, Stage, StandbyWhen};
pub use conversation::Conversation;
pub use event::{AttemptId, Clip, Event, Fit, Mark, Remark, Segment, Sequel, Sound, TurnId, VoiceEvent, WriterEvent};
pub use health::{
    Baseline, Breaker, OUTLIER_Z, Outcome, Probe, StageHealth, Standing, Stopwatch, Thresholds, Trial, Trip,
};
pub use hello::Hello;
pub use moment::{Interval, Moment};
pub use overload::{Overload, Shedding};
pub use report::{
    BargeIn, CeilingAction, ChunkTiming, Loss, LostAttempt, Source, StageTiming, Timing, TurnReport, Verdict, Winner,
};
pub use sentences::sentences;
pub use settings::{Lane, Lanes, Settings, Stored, StoredLines};
