//! The inputs of a turn that no decision in it called for: above all, what the caller did.

use std::time::Duration;

use antiphon_core::{Event, Moment};

use super::Lived;
use super::providers::Providers;
use crate::Input;

pub(super) type Timed = (Moment, Input);

/// When the caller began what this input reports, if it is new speech, a key or a message.
pub(super) fn input_began(at: Moment, input: &Input) -> Option<Moment> {
    match input.event()? {
        Event::SpeechBegan(mark) => Some(mark.at),
        Event::Key(_) | Event::Typed(_) => Some(at),
        _ => None,
    }
}

pub(super) struct Caller(Vec<Timed>);

impl Caller {
    /// What the caller did after the turn may have answered its reply, so only late transcripts are taken from there.
    pub(super) fn of(rest: &[Lived], length: usize, providers: &Providers) -> Self {
        let steps = || rest.iter().map(|lived| &lived.step).enumerate();
        let late = (steps().skip(length))
            .take_while(|(_, step)| input_began(step.at, &step.input).is_none())
            .filter(|(_, step)| matches!(step.input.event(), Some(Event::Transcript(..))));
        let unasked = steps().take(length).chain(late).filter(|(place, step)| {
            !providers.is_an_answer(*place) && !matches!(step.input.event(), Some(Event::Deadline | Event::Fit(_)))
        });
        Self(unasked.map(|(_, step)| (step.at, step.input.clone())).collect())
    }

    pub(super) fn inputs(&self) -> Vec<Timed> {
        self.0.clone()
    }

    /// As a speech detector with another `pause` would report them. The pauses that it would newly find are not known.
    pub(super) fn inputs_with_pause(&self, old: Duration, new: Duration) -> Vec<Timed> {
        let moved = |at: Moment| Moment((at + new).0.saturating_sub(old));
        let (mut inputs, mut is_unnoticed, mut owes_a_final) = (Vec::<Timed>::new(), false, false);
        let (mut edge, mut words) = (Moment::default(), Moment::default());
        for (place, (at, input)) in self.0.iter().enumerate() {
            let at = match input.event() {
                Some(Event::SpeechPaused(mark)) => {
                    let resumed = self.next_speech(place);
                    is_unnoticed = new > old && resumed.is_some_and(|(_, began)| began - mark.at < new);
                    owes_a_final = true;
                    edge = moved(*at).max(edge).min(resumed.map_or(Moment(Duration::MAX), |(told, _)| told));
                    Some(edge).filter(|_| !is_unnoticed)
                }
                Some(Event::Faded(_)) => Some(moved(*at).max(edge)).filter(|_| !is_unnoticed),
                Some(Event::SpeechBegan(_)) => {
                    edge = *at;
                    (!std::mem::take(&mut is_unnoticed)).then_some(*at)
                }
                // The final answers the pause, and the partials around it keep their order.
                Some(Event::Transcript(_, segment)) => {
                    let answers = segment.is_final && std::mem::take(&mut owes_a_final);
                    words = if answers { moved(*at).max(edge.min(*at)) } else { (*at).max(words) };
                    let earlier = inputs.iter_mut().filter(|(_, it)| matches!(it.event(), Some(Event::Transcript(..))));
                    earlier.rev().take_while(|(at, _)| *at > words).for_each(|(at, _)| *at = words);
                    Some(words)
                }
                _ => Some(*at),
            };
            inputs.extend(at.map(|at| (at.max(self.0[0].0), input.clone())));
        }
        inputs
    }

    /// When the engine was told of the next speech, and when that began.
    fn next_speech(&self, place: usize) -> Option<(Moment, Moment)> {
        self.0[place..].iter().find_map(|(at, input)| match input.event()? {
            Event::SpeechBegan(mark) => Some((*at, mark.at)),
            _ => None,
        })
    }
}
