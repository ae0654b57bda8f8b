//! What each provider was asked in a turn, and how long after that each part of its answer came.

use std::collections::{HashMap, HashSet};

use antiphon_core::{Action, AttemptId, Event, Fit, Input, Moment, Stage, VoiceEvent, WriterEvent};

use super::Lived;
use super::caller::input_began;

/// One lane's part in an attempt, at `Ttft` or `Tts`.
pub(super) type Task = (AttemptId, Stage, usize);

/// A request and its answers.
pub(super) struct Exchange {
    pub(super) asked: Moment,
    pub(super) answers: Vec<(Moment, Event)>,
    /// When it was cancelled, unless it had by then answered all that a reply needs to begin.
    pub(super) cut_off: Option<Moment>,
    is_answered: bool,
}

impl Exchange {
    fn new(asked: Moment) -> Self {
        Self { asked, answers: Vec::new(), cut_off: None, is_answered: false }
    }
}

struct Attempt {
    id: AttemptId,
    lane: usize,
    input: Input,
    /// The start of the caller's latest input, which names the pause.
    pause: Moment,
    asked: Moment,
}

#[derive(Default)]
pub(super) struct Providers {
    attempts: Vec<Attempt>,
    /// The attempts that have not been dropped.
    running: HashSet<AttemptId>,
    /// A writer that waits for leave to write has a further exchange for each time that it got it.
    exchanges: HashMap<Task, Vec<Exchange>>,
    /// The standby recognisers, by pause and lane.
    races: Vec<((Moment, usize), Exchange)>,
    fits: Vec<(Input, Option<Fit>)>,
    /// The steps that brought the answers.
    answering: HashSet<usize>,
    pause: Moment,
}

impl Providers {
    /// The turn is the first `length` steps of `rest`. Its last attempt goes on while its reply plays.
    pub(super) fn of(rest: &[Lived], length: usize) -> Self {
        let mut providers = Self::default();
        for (place, Lived { step, turn }) in rest.iter().enumerate() {
            let is_in_the_turn = place < length;
            let is_racing = providers.races.iter().any(|((pause, _), it)| *pause == providers.pause && !it.is_answered);
            if !is_in_the_turn && providers.running.is_empty() && !is_racing {
                break;
            }
            providers.pause = input_began(step.at, &step.input).unwrap_or(providers.pause);
            if step.input.event().and_then(|event| providers.on_event(step.at, event)).is_some() {
                providers.answering.insert(place);
            }
            for action in &step.actions {
                match action {
                    Action::Ask { turn: answered, attempt, lane, input, .. }
                        if is_in_the_turn && Some(*answered) == *turn && providers.running.insert(*attempt) =>
                    {
                        let (input, pause) = (input.clone(), providers.pause);
                        providers.attempts.push(Attempt { id: *attempt, lane: *lane, input, pause, asked: step.at });
                    }
                    Action::Weigh(input) => providers.fits.push((input.clone(), None)),
                    Action::RaceRecogniser(lane) if is_in_the_turn => {
                        providers.races.push(((providers.pause, *lane), Exchange::new(step.at)));
                    }
                    _ => {}
                }
                providers.on_action(step.at, action);
            }
        }
        // The file ends here, so these were heard no further.
        let end = rest.last().map(|lived| lived.step.at).unwrap_or_default();
        providers.running.clone().into_iter().for_each(|attempt| providers.on_action(end, &Action::Drop(attempt)));
        providers
    }

    /// `None` if the event answers no request of this turn.
    fn on_event(&mut self, at: Moment, event: &Event) -> Option<()> {
        let (exchange, is_enough) = match event {
            Event::Fit(fit) => return self.fits.last_mut().map(|(_, found)| *found = Some(*fit)),
            Event::Writer(attempt, lane, event) => (
                self.exchanges.get_mut(&(*attempt, Stage::Ttft, *lane))?.last_mut()?,
                matches!(event, WriterEvent::Finished | WriterEvent::Failed | WriterEvent::WantsToWrite),
            ),
            Event::Voice(attempt, lane, event) => (
                self.exchanges.get_mut(&(*attempt, Stage::Tts, *lane))?.last_mut()?,
                matches!(event, VoiceEvent::Sound(_) | VoiceEvent::Failed),
            ),
            Event::Transcript(lane, segment) => {
                let (_, race) =
                    self.races.iter_mut().find(|(it, race)| *it == (self.pause, *lane) && !race.is_answered)?;
                (race, segment.is_final)
            }
            _ => return None,
        };
        exchange.is_answered |= is_enough && exchange.cut_off.is_none();
        exchange.answers.push((at, event.clone()));
        Some(())
    }

    fn on_action(&mut self, at: Moment, action: &Action) {
        if let Some(task) = task_begun_by(action).filter(|(attempt, ..)| self.running.contains(attempt)) {
            let exchanges = self.exchanges.entry(task).or_default();
            if exchanges.is_empty() || matches!(action, Action::MayWrite(..)) {
                exchanges.push(Exchange::new(at));
            }
        }
        let ended = self.exchanges.iter_mut().filter(|(task, _)| ends(action, **task));
        for exchange in ended.filter_map(|(_, exchanges)| exchanges.last_mut()).filter(|it| !it.is_answered) {
            exchange.cut_off.get_or_insert(at);
        }
        if let Action::Drop(attempt) = action {
            self.running.remove(attempt);
        }
    }

    pub(super) fn is_an_answer(&self, place: usize) -> bool {
        self.answering.contains(&place)
    }

    /// The real attempt that stands in for a fork's: one on the same words, and in the same pause if there is one.
    pub(super) fn attempt_like(&self, input: &Input, lane: usize, pause: Moment, now: Moment) -> Option<AttemptId> {
        let plain = |input: &Input| {
            (input.words.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""), input.keys.clone())
        };
        let alike = self.attempts.iter().rev().filter(|real| real.lane == lane && plain(&real.input) == plain(input));
        let in_the_pause = alike.clone().filter(|real| real.pause == pause);
        in_the_pause.min_by_key(|real| real.asked.0.abs_diff(now.0)).or(alike.clone().next()).map(|real| real.id)
    }

    /// `part` counts the times that it has been let write.
    pub(super) fn exchange(&self, task: Task, part: usize) -> Option<&Exchange> {
        self.exchanges.get(&task)?.get(part)
    }

    pub(super) fn race(&self, pause: Moment, lane: usize) -> Option<&Exchange> {
        self.races.iter().find(|(raced, _)| *raced == (pause, lane)).map(|(_, race)| race)
    }

    pub(super) fn fit(&self, input: &Input) -> Option<Fit> {
        self.fits.iter().find(|(weighed, _)| weighed == input)?.1
    }
}

/// The task that an action gives work to.
pub(super) fn task_begun_by(action: &Action) -> Option<Task> {
    match *action {
        Action::Ask { attempt, lane, .. } | Action::MayWrite(attempt, lane) => Some((attempt, Stage::Ttft, lane)),
        Action::Speak(attempt, lane, _) => Some((attempt, Stage::Tts, lane)),
        _ => None,
    }
}

pub(super) fn ends(action: &Action, task: Task) -> bool {
    match *action {
        Action::StopWriter(attempt, lane) => task == (attempt, Stage::Ttft, lane),
        Action::StopVoice(attempt, lane) => task == (attempt, Stage::Tts, lane),
        Action::Drop(attempt) => task.0 == attempt,
        _ => false,
    }
}
