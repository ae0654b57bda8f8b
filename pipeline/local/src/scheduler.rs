//! Runs model work below the media path's priority: one step at a time across all cores, the most urgent first.
//!
//! Work is a future. It gives way with [`pause`] between layers, and that is also where it is cancelled.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use antiphon_providers::{FailureKind, Job, ProviderError, Urgency};
use cpu_time::ThreadTime;
use parking_lot::Mutex;
use thread_priority::{ThreadPriority, set_current_thread_priority};
use tokio::sync::oneshot;
use tracing::Instrument;

use crate::{NAME, spent};

/// Small products do not gain from more threads than this.
const MOST_THREADS: usize = 8;

/// How many threads the embedded models run on.
pub fn model_threads() -> usize {
    static THREADS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));
    *THREADS
}

/// The kind of work. At equal urgency, the one nearest to the caller's ear goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Llm,
    Stt,
    /// It takes ten times as long as an embedding, and its result is needed later.
    Names,
    Meaning,
    Tts,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Partial,
    /// A reply that is ahead of its playout. It yields to other calls, so a long reply starves nobody.
    Ahead,
    Attempt,
    Committed,
}

/// A piece of work's place in line, which may change while it runs.
pub struct Priority {
    stage: Stage,
    state: Mutex<(Job, Option<Instant>)>,
}

impl Priority {
    /// Follows the urgency of `job`.
    pub fn of(stage: Stage, job: Job) -> Arc<Self> {
        Arc::new(Self { stage, state: Mutex::new((job, None)) })
    }

    /// Has an urgency of its own.
    pub fn new(stage: Stage, urgency: Urgency) -> Arc<Self> {
        Self::of(stage, Job::new(urgency, None))
    }

    /// Nobody waits for the result any more.
    pub fn demote(&self) {
        self.state.lock().0 = Job::new(Urgency::Partial, None);
    }

    /// The next step is not needed before `due`.
    pub fn relax_until(&self, due: Instant) {
        self.state.lock().1 = Some(due);
    }

    fn rank(&self, now: Instant) -> (Need, Stage) {
        let (job, due) = &*self.state.lock();
        let need = match job.urgency() {
            Urgency::Partial => Need::Partial,
            _ if due.is_some_and(|due| now < due) => Need::Ahead,
            Urgency::Attempt => Need::Attempt,
            Urgency::Committed => Need::Committed,
        };
        (need, self.stage)
    }
}

/// Lets more urgent work run.
pub async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut paused, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Runs work that waits for nothing but [`pause`] to its end.
pub fn without_pause<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        if let Poll::Ready(value) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
    }
}

/// The result of work that is under way. Dropping it cancels the work.
pub struct Running<T>(oneshot::Receiver<T>);

impl<T> Future for Running<T> {
    type Output = Result<T, ProviderError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let broke = |_| ProviderError::new(NAME, FailureKind::Unavailable, "the model stopped on an internal error");
        Pin::new(&mut self.0).poll(context).map_err(broke)
    }
}

struct Task {
    work: Pin<Box<dyn Future<Output = ()> + Send>>,
    priority: Arc<Priority>,
    alarm: Arc<Alarm>,
}

/// `None` only wakes the scheduler. The queue holds a few entries for each call, which the call limit bounds.
type Queue = Sender<Option<Task>>;

struct Alarm {
    ready: AtomicBool,
    queue: Queue,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if !self.ready.swap(true, Ordering::AcqRel) {
            let _ = self.queue.send(None);
        }
    }
}

/// The model threads. They end when the last clone and the last piece of work are gone.
#[derive(Clone)]
pub struct Scheduler {
    queue: Queue,
    pool: Arc<rten::ThreadPool>,
}

impl Scheduler {
    /// Starts the threads.
    pub fn start() -> Result<Self, ProviderError> {
        let pool = Arc::new(rten::ThreadPool::with_num_threads(model_threads()));
        let (queue, arrivals) = channel();
        let scheduler = Self { queue, pool: pool.clone() };
        // The loop runs inside the pool, so that a step begins with no hand-over between threads.
        let serve = move || {
            pool.run(move || {
                rayon::broadcast(|_| lower_priority());
                serve(&arrivals);
            });
        };
        match std::thread::Builder::new().name("models".into()).spawn(serve) {
            Ok(_) => Ok(scheduler),
            Err(error) => Err(ProviderError::new(NAME, FailureKind::Unavailable, format!("no model thread: {error}"))),
        }
    }

    /// Keeps an rten graph on these threads.
    pub fn run_options(&self) -> rten::RunOptions {
        rten::RunOptions::default().with_thread_pool(Some(self.pool.clone()))
    }

    /// Starts `work`, which runs to its end. If it panics, the call that started it is ended.
    pub fn spawn(&self, priority: Arc<Priority>, work: impl Future<Output = ()> + Send + 'static) {
        let alarm = Arc::new(Alarm { ready: AtomicBool::new(true), queue: self.queue.clone() });
        let _ = self.queue.send(Some(Task { work: Box::pin(work.in_current_span()), priority, alarm }));
    }

    /// Starts `work`, which runs while its result is wanted.
    pub fn run<T: Send + 'static>(
        &self,
        priority: Arc<Priority>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Running<T> {
        let (mut result, running) = oneshot::channel();
        self.spawn(priority, async move {
            if let Some(value) = unless(result.closed(), work).await {
                let _ = result.send(value);
            }
        });
        Running(running)
    }
}

/// Does `work` unless `cancelled` comes first.
pub async fn unless<T>(cancelled: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = cancelled => None,
        value = work => Some(value),
    }
}

fn lower_priority() {
    // On Linux this is nice 10. On macOS, where threads start at 31, it is taken as it stands.
    let lowered = 22_u8.try_into().map(|level| set_current_thread_priority(ThreadPriority::Crossplatform(level)));
    if !matches!(lowered, Ok(Ok(()))) {
        tracing::debug!("the model threads keep their priority");
    }
}

fn serve(arrivals: &Receiver<Option<Task>>) {
    let mut tasks: Vec<Task> = Vec::new();
    loop {
        match arrivals.try_recv() {
            Ok(task) => {
                tasks.extend(task);
                continue;
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return,
        }
        let now = Instant::now();
        let ready = tasks.iter().enumerate().filter(|(_, task)| task.alarm.ready.load(Ordering::Acquire));
        // Of equals, the oldest goes first.
        let Some((index, _)) = ready.rev().max_by_key(|(_, task)| task.priority.rank(now)) else {
            tasks.extend(arrivals.recv().ok().flatten());
            continue;
        };
        let task = &mut tasks[index];
        task.alarm.ready.swap(false, Ordering::AcqRel);
        let waker = Waker::from(task.alarm.clone());
        // CPU time, unlike the clock's, does not grow when other programs crowd the machine.
        let began = ThreadTime::now();
        let step = catch_unwind(AssertUnwindSafe(|| task.work.as_mut().poll(&mut Context::from_waker(&waker))));
        spent::count(task.priority.stage, began.elapsed() * model_threads() as u32);
        if !matches!(step, Ok(Poll::Pending)) {
            tasks.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The order in which named works of two steps take them, when all are waiting at once.
    async fn order(works: Vec<(char, Arc<Priority>)>) -> String {
        let (scheduler, steps) = (Scheduler::start().unwrap(), Arc::new(Mutex::new(String::new())));
        let (open, gate) = channel();
        scheduler.spawn(Priority::new(Stage::Tts, Urgency::Committed), async move { gate.recv().unwrap() });
        let start = |(name, priority)| {
            let steps = steps.clone();
            scheduler.run(priority, async move {
                steps.lock().push(name);
                pause().await;
                steps.lock().push(name);
            })
        };
        let running: Vec<_> = works.into_iter().map(start).collect();
        open.send(()).unwrap();
        for work in running {
            work.await.unwrap();
        }
        steps.lock().clone()
    }

    #[tokio::test]
    async fn urgency_comes_first_then_the_stage_then_age() {
        let (raised, ahead) = (Job::new(Urgency::Partial, None), Priority::new(Stage::Tts, Urgency::Committed));
        let works = vec![
            ('f', Priority::new(Stage::Stt, Urgency::Partial)),
            ('e', ahead.clone()),
            ('c', Priority::new(Stage::Llm, Urgency::Attempt)),
            ('d', Priority::new(Stage::Llm, Urgency::Attempt)),
            ('b', Priority::new(Stage::Tts, Urgency::Attempt)),
            ('a', Priority::of(Stage::Llm, raised.clone())),
        ];
        raised.raise(Urgency::Committed);
        ahead.relax_until(Instant::now() + Duration::from_secs(3_600));
        assert_eq!(order(works).await, "aabbccddeeff");
    }

    #[tokio::test]
    async fn endless_work_yields_to_urgent_work_and_ends_when_dropped() {
        let scheduler = Scheduler::start().unwrap();
        let (held, released) = oneshot::channel::<()>();
        let endless = scheduler.run(Priority::new(Stage::Stt, Urgency::Partial), async move {
            let _held = held;
            loop {
                pause().await;
            }
        });
        assert_eq!(scheduler.run(Priority::new(Stage::Llm, Urgency::Attempt), async { 7 }).await.unwrap(), 7);
        drop::<Running<()>>(endless);
        assert!(released.await.is_err());
    }

    #[tokio::test]
    async fn a_panic_fails_its_own_work_and_no_other() {
        let (scheduler, priority) = (Scheduler::start().unwrap(), Priority::new(Stage::Llm, Urgency::Attempt));
        assert!(scheduler.run::<()>(priority.clone(), async { panic!("on purpose") }).await.is_err());
        assert!(scheduler.run(priority, async {}).await.is_ok());
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn every_pool_thread_is_nice() {
        let nice = |_: rayon::BroadcastContext| -> i32 {
            let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
            stat.rsplit(") ").next().unwrap().split(' ').nth(16).unwrap().parse().unwrap()
        };
        let priority = Priority::new(Stage::Llm, Urgency::Attempt);
        let levels = Scheduler::start().unwrap().run(priority, async move { rayon::broadcast(nice) }).await.unwrap();
        assert!(levels.iter().all(|&level| level >= 10), "{levels:?}");
    }
}
