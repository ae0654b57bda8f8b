//! Runs a forked engine to the end of one turn, in simulated time, and notes where it outruns what the call knew.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use antiphon_core::{Action, AttemptId, Conversation, Event, Moment, Notice, Stage, TurnId, VoiceEvent, WriterEvent};

use super::Decision;
use super::caller::{Timed, input_began};
use super::course::Course;
use super::providers::{Exchange, Providers, Task, ends, task_begun_by};
use crate::{Input, Step};

/// Real timers fire a little late, so a real request may have had this much less time than a fork's.
const SLACK: Duration = Duration::from_millis(10);
/// A turn that is still open after this many timers is waiting for something that the file does not hold.
const MOST_DEADLINES: usize = 10_000;

pub(super) struct Outcome {
    pub(super) course: Course,
    /// The turn closed before this input of the caller's, which was really part of it.
    pub(super) went_on: Option<Moment>,
    /// The reply waited for a request at this stage that the call never made, or cancelled sooner.
    pub(super) doubt: Option<Stage>,
}

/// One of the fork's attempts.
#[derive(Default)]
struct Attempt {
    real: Option<AttemptId>,
    committed: Option<Moment>,
    sounded: Option<Moment>,
    doubt: Option<Stage>,
}

/// One of its requests.
struct Request {
    task: Task,
    times_let_write: usize,
    /// From when it is not known what the provider would have sent.
    unknown_from: Option<Moment>,
}

struct Fork<'a> {
    providers: &'a Providers,
    now: Moment,
    queue: BTreeMap<(Moment, isize), Input>,
    queued: isize,
    pause: Moment,
    attempts: HashMap<AttemptId, Attempt>,
    requests: Vec<Request>,
    recogniser_in_doubt: bool,
    /// The engine has timed out on a silence that is only the file's, which began at this moment.
    lost: Option<(Stage, Moment)>,
}

pub(super) fn run(engine: &mut Conversation, inputs: Vec<Timed>, providers: &Providers) -> Outcome {
    let mut fork = Fork::new(inputs, providers);
    let (mut course, mut deadlines) = (Course::default(), 0);
    while !course.is_over && fork.lost.is_none() && deadlines < MOST_DEADLINES {
        let Some(input) = fork.next(engine.next_deadline().filter(|_| course.turn.is_some())) else { break };
        deadlines += usize::from(matches!(input, Input::Event(Event::Deadline)));
        let mut step = Step::take(engine, fork.now, input);
        fork.on_input(&step.input);
        // A request that the file does not hold is never written, and is not late for that.
        step.actions.retain(|action| !matches!(action, Action::SkipOptional(attempt) if fork.is_unknown(*attempt)));
        let open = engine.caller_turn();
        for action in &step.actions {
            match action {
                Action::Ask { turn, attempt, lane, input, .. } if Some(*turn) == open => {
                    let real = providers.attempt_like(input, *lane, fork.pause, fork.now);
                    fork.attempts.entry(*attempt).or_insert(Attempt { real, ..Attempt::default() });
                }
                _ => {}
            }
            fork.perform(action, &step.input);
        }
        if fork.lost.is_none() {
            course.follow(&step, open, engine.settings());
        }
    }
    if course.answered().is_some()
        && let Some(commit) = course.decided.get_mut(&Decision::Commit)
    {
        *commit = standing_commit(engine.clone(), course.turn, fork.now).unwrap_or(*commit);
    }
    fork.finish(course)
}

/// [`Action::Commit`] waits for an attempt, and is not sent again after it has been taken back. The commit that the
/// reply went by is in the turn's report, which closing the line brings.
fn standing_commit(mut engine: Conversation, turn: Option<TurnId>, now: Moment) -> Option<Moment> {
    Step::take(&mut engine, now, Input::Event(Event::Ended)).actions.into_iter().find_map(|action| match action {
        Action::Notify(Notice::Finished(report)) if Some(report.id) == turn => {
            Some(report.timing?.stage(Stage::Vad).interval?.end)
        }
        _ => None,
    })
}

impl<'a> Fork<'a> {
    fn new(inputs: Vec<Timed>, providers: &'a Providers) -> Self {
        Self {
            providers,
            now: Moment::default(),
            queued: inputs.len() as isize,
            queue: inputs.into_iter().zip(0..).map(|((at, input), order)| ((at, order), input)).collect(),
            pause: Moment::default(),
            attempts: HashMap::new(),
            requests: Vec::new(),
            recogniser_in_doubt: false,
            lost: None,
        }
    }

    /// Moves the clock to the next input. What has arrived comes before a timer, as in a call.
    fn next(&mut self, deadline: Option<Moment>) -> Option<Input> {
        let deadline = deadline.map(|deadline| deadline.max(self.now));
        let (at, input) = match self.queue.first_entry().filter(|next| deadline.is_none_or(|it| next.key().0 <= it)) {
            Some(next) => (next.key().0, next.remove()),
            None => (deadline?, Input::Event(Event::Deadline)),
        };
        self.now = at.max(self.now);
        Some(input)
    }

    fn on_input(&mut self, input: &Input) {
        self.pause = input_began(self.now, input).unwrap_or(self.pause);
        if let Some(Event::Voice(attempt, _, VoiceEvent::Sound(_))) = input.event()
            && let Some(attempt) = self.attempts.get_mut(attempt)
        {
            attempt.sounded.get_or_insert(self.now);
        }
    }

    fn is_unknown(&self, attempt: AttemptId) -> bool {
        let mut own = self.requests.iter().filter(|request| request.task.0 == attempt);
        own.any(|request| request.unknown_from.is_some_and(|from| from < self.now))
    }

    fn perform(&mut self, action: &Action, cause: &Input) {
        match action {
            Action::Weigh(input) => {
                self.queue.retain(|_, queued| !matches!(queued, Input::Event(Event::Fit(_))));
                let fit = self.providers.fit(input);
                self.queue.extend(fit.map(|fit| ((self.now, -1), Input::Event(Event::Fit(fit)))));
            }
            Action::RaceRecogniser(lane) => {
                let race = self.providers.race(self.pause, *lane);
                self.recogniser_in_doubt |= race.is_none_or(|race| race.asked + SLACK < self.now);
                race.into_iter().for_each(|race| self.answer(race, None));
            }
            Action::Commit(attempt) => {
                self.attempts.get_mut(attempt).into_iter().for_each(|attempt| attempt.committed = Some(self.now));
            }
            _ => {}
        }
        if let Some(task) = task_begun_by(action) {
            self.request(task, matches!(action, Action::MayWrite(..)));
        }
        let is_a_timeout =
            !matches!(action, Action::Drop(_)) && !matches!(cause.event(), Some(Event::Writer(..) | Event::Voice(..)));
        for request in self.requests.extract_if(.., |request| ends(action, request.task)).collect::<Vec<_>>() {
            let unknown = self.give_up(&request);
            self.lost = self.lost.or(unknown.filter(|_| is_a_timeout).map(|from| (request.task.1, from)));
        }
    }

    fn request(&mut self, task @ (attempt, stage, lane): Task, is_leave_to_write: bool) {
        let Some(real) = self.attempts.get(&attempt).map(|attempt| attempt.real) else { return };
        let times_let_write = match self.requests.iter().position(|request| request.task == task) {
            Some(place) if is_leave_to_write => self.requests.remove(place).times_let_write + 1,
            Some(_) => return,
            None => 0,
        };
        let exchange = real.and_then(|real| self.providers.exchange((real, stage, lane), times_let_write));
        let unknown_from = exchange.map_or(Some(self.now), |it| it.cut_off.map(|cut| self.now + (cut - it.asked)));
        self.requests.push(Request { task, times_let_write, unknown_from });
        exchange.into_iter().for_each(|exchange| self.answer(exchange, Some(attempt)));
    }

    /// Queues a real request's answers as if it had been made now, for this attempt.
    fn answer(&mut self, exchange: &Exchange, attempt: Option<AttemptId>) {
        let now = self.now;
        let moved = |at: Moment| now + (at - exchange.asked);
        for (at, event) in &exchange.answers {
            let event = match (event.clone(), attempt) {
                (Event::Writer(_, lane, WriterEvent::RequestWritten(at)), Some(attempt)) => {
                    Event::Writer(attempt, lane, WriterEvent::RequestWritten(moved(at)))
                }
                (Event::Writer(_, lane, event), Some(attempt)) => Event::Writer(attempt, lane, event),
                (Event::Voice(_, lane, event), Some(attempt)) => Event::Voice(attempt, lane, event),
                (event, _) => event,
            };
            self.queued += 1;
            self.queue.insert((moved(*at), self.queued), Input::Event(event));
        }
    }

    /// Returns since when the request's answers have been unknown, if they have.
    fn give_up(&mut self, request: &Request) -> Option<Moment> {
        let (attempt, stage, _) = request.task;
        let from = request.unknown_from.filter(|&from| from + SLACK < self.now)?;
        let attempt = self.attempts.get_mut(&attempt)?;
        if attempt.sounded.is_none_or(|sounded| from < sounded) {
            attempt.doubt.get_or_insert(stage);
        }
        Some(from)
    }

    fn finish(mut self, mut course: Course) -> Outcome {
        for request in std::mem::take(&mut self.requests) {
            self.give_up(&request);
        }
        if let Some((_, from)) = self.lost {
            course.decided.retain(|&decision, at| *at <= from || decision == Decision::Commit);
        }
        // An attempt that was ready by its commit was waited for by nobody.
        let was_awaited = |it: &&Attempt| it.committed.is_some_and(|at| it.sounded.is_none_or(|sounded| sounded > at));
        let attempts = course.attempts.iter().filter_map(|id| self.attempts.get(id));
        let doubt = attempts.filter(was_awaited).find_map(|attempt| attempt.doubt);
        let doubt = self.lost.map(|(stage, _)| stage).or(doubt).or(self.recogniser_in_doubt.then_some(Stage::Stt));
        let went_on = self.queue.iter().find_map(|((at, _), input)| input_began(*at, input));
        Outcome { went_on: went_on.filter(|_| course.is_over), course, doubt }
    }
}
