//! The one thread that sends every call's packets. It never waits for the async runtime or for a model.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use antiphon_audio::{EndCause, Ending, FRAME, LineEnd, LineEvent, MediaQuality, PlayoutSource, SampleRate, Sent};
use parking_lot::{Condvar, Mutex};

use super::cadence::{Beat, Cadence};
use super::codec::Encoder;
use super::finger::Finger;
use super::{Codec, Counter, Packet, Tally};

const LATE: Duration = Duration::from_millis(20);
/// The thread wakes only at multiples of this, and sends all that has come due. Waking costs more than sending, and
/// since it divides a frame, a stream's packets stay evenly spaced.
const TICK: Duration = Duration::from_millis(1);

/// Where a stream's packets go. Called on the pacer's thread, so it must not block.
pub(crate) trait Wire: Send {
    fn send(&mut self, packet: &Packet);

    /// It holds each packet until the line reports it, so no report may wait.
    fn follows_reports(&self) -> bool {
        false
    }
}

/// What the far end takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    pub codec: Codec,
    pub payload_type: u8,
    /// The payload type of telephone events.
    pub keys: Option<u8>,
}

/// How a stream is sent.
struct Route {
    encoder: Encoder,
    encoding: Encoding,
    wire: Box<dyn Wire>,
}

enum Order {
    Add(u64, Box<Sender>),
    /// `None` holds the stream: nothing is sent, and the playout keeps its place.
    Route(u64, Option<Box<Route>>),
    Wake(u64, Instant),
    Press(u64, String),
    Remove(u64),
    Stop,
}

/// Orders come at the pace of signalling and of replies, and the thread takes them all at once, so few ever wait.
#[derive(Default)]
struct Inbox {
    orders: Mutex<Vec<Order>>,
    posted: Condvar,
    panics_on_cue: AtomicBool,
}

impl Inbox {
    fn post(&self, order: Order) {
        self.orders.lock().push(order);
        self.posted.notify_one();
    }

    fn heed_cue(&self, keys: &str, cue: char) {
        assert!(!(self.panics_on_cue.load(Ordering::Relaxed) && keys.contains(cue)), "on cue");
    }
}

pub(super) struct Pacer {
    inbox: Arc<Inbox>,
    next_id: AtomicU64,
}

impl Pacer {
    pub fn start(tally: Arc<Tally>) -> Self {
        let inbox = Arc::new(Inbox::default());
        let orders = inbox.clone();
        let thread = std::thread::Builder::new().name("pacer".into());
        thread.spawn(move || run(&orders, &tally)).expect("the system refused a thread for the pacer");
        Self { inbox, next_id: AtomicU64::new(0) }
    }

    pub fn panic_on_cue(&self) {
        self.inbox.panics_on_cue.store(true, Ordering::Relaxed);
    }

    /// Adds a stream, which is held until it has a route.
    pub fn add(&self, source: PlayoutSource, line: LineEnd) -> Paced {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let inbox = self.inbox.clone();
        source.on_ready(move || inbox.post(Order::Wake(id, Instant::now())));
        let ssrc = fastrand::u32(1..);
        let paced = Paced { id, ssrc, inbox: self.inbox.clone(), rate: source.rate(), sent: Arc::default() };
        let sender = Sender {
            cadence: Cadence::new(Instant::now(), source),
            route: None,
            line,
            finger: Finger::default(),
            ssrc,
            // RFC 3711 §3.3.1: an SRTP receiver that misses the packets before an early wrap cannot recover.
            sequence: fastrand::u16(..0x8000),
            timestamp: fastrand::u32(..),
            sent: paced.sent.clone(),
        };
        self.inbox.post(Order::Add(id, Box::new(sender)));
        paced
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        self.inbox.post(Order::Stop);
    }
}

/// A stream's place in the pacer. Dropping it stops the stream.
pub(super) struct Paced {
    id: u64,
    pub ssrc: u32,
    inbox: Arc<Inbox>,
    rate: SampleRate,
    sent: Arc<Counter>,
}

impl Paced {
    pub fn send_to(&self, encoding: Encoding, wire: Box<dyn Wire>) {
        let route = Route { encoder: Encoder::new(encoding.codec, self.rate), encoding, wire };
        self.inbox.post(Order::Route(self.id, Some(Box::new(route))));
    }

    pub fn press(&self, keys: String) {
        self.inbox.heed_cue(&keys, 'C');
        self.inbox.post(Order::Press(self.id, keys));
    }

    pub fn hold(&self) {
        self.inbox.post(Order::Route(self.id, None));
    }

    pub fn packets_sent(&self) -> u64 {
        self.sent.get()
    }
}

impl Drop for Paced {
    fn drop(&mut self) {
        self.inbox.post(Order::Remove(self.id));
    }
}

struct Sender {
    cadence: Cadence,
    route: Option<Box<Route>>,
    line: LineEnd,
    finger: Finger,
    ssrc: u32,
    sequence: u16,
    timestamp: u32,
    sent: Arc<Counter>,
}

impl Route {
    /// How far one packet moves the RTP clock.
    fn ticks(&self) -> u32 {
        self.encoding.codec.clock_rate() * FRAME.as_millis() as u32 / 1000
    }
}

impl Sender {
    /// Says whether the stream has just left hold.
    fn reroute(&mut self, route: Option<Box<Route>>) -> bool {
        self.line.flush();
        let was_held = std::mem::replace(&mut self.route, route).is_none();
        let Some(route) = self.route.as_ref().filter(|_| was_held) else { return false };
        // RFC 3550 §5.1: the clock runs on while nothing is sent.
        let frames = self.cadence.restart(Instant::now()).div_duration_f64(FRAME) as u32;
        self.timestamp = self.timestamp.wrapping_add(frames.wrapping_mul(route.ticks()));
        true
    }

    fn send(&mut self, mut beat: Beat, tally: &Tally) {
        let Some(route) = &mut self.route else { return };
        let Self { ssrc, sequence, timestamp, .. } = *self;
        let (Encoding { payload_type, keys, .. }, ticks) = (route.encoding, route.ticks());
        let sound = Packet { marker: beat.marker, payload_type, sequence, timestamp, ssrc, payload: &[] };
        let stroke = self.finger.advance();
        if let (Some(stroke), Some(payload_type)) = (stroke, keys)
            && let Some(event) = stroke.event(ticks)
        {
            let timestamp = timestamp.wrapping_sub(stroke.age * ticks);
            route.wire.send(&Packet { marker: stroke.age == 0, payload_type, timestamp, payload: &event, ..sound });
        } else {
            if let (Some(stroke), None) = (stroke, keys) {
                self.finger.sound(stroke, &mut beat.frame);
            }
            route.wire.send(&Packet { payload: route.encoder.encode(&beat.frame), ..sound });
        }
        let at = Instant::now();
        let late = at - beat.due;
        self.sequence = sequence.wrapping_add(1);
        self.timestamp = timestamp.wrapping_add(ticks);
        self.sent.add(1);
        tally.packets_sent.add(1);
        tally.packets_late.add(u64::from(late > LATE));
        let sent = Sent { at, sequence, late, progress: beat.progress };
        if beat.is_an_edge || route.wire.follows_reports() {
            self.line.report(LineEvent::Sent(sent));
        } else {
            self.line.mention(sent);
        }
    }
}

fn run(inbox: &Inbox, tally: &Tally) {
    raise_priority();
    let mut senders = HashMap::<u64, Box<Sender>>::new();
    // An entry whose time is no longer its stream's is passed over.
    let mut schedule = BinaryHeap::<Reverse<(Instant, u64)>>::new();
    let (mut orders, origin) = (Vec::new(), Instant::now());
    loop {
        let mut posted = inbox.orders.lock();
        match schedule.peek() {
            _ if !posted.is_empty() => {}
            Some(&Reverse((due, _))) => _ = inbox.posted.wait_until(&mut posted, tick_for(due, origin)),
            None => inbox.posted.wait(&mut posted),
        }
        std::mem::swap(&mut *posted, &mut orders);
        drop(posted);

        for order in orders.drain(..) {
            match order {
                Order::Add(id, sender) => _ = senders.insert(id, sender),
                Order::Remove(id) => _ = senders.remove(&id),
                Order::Press(id, keys) => serve(&mut senders, id, |sender| {
                    inbox.heed_cue(&keys, 'D');
                    sender.finger.press(&keys);
                }),
                Order::Stop => return,
                Order::Route(id, route) => serve(&mut senders, id, |sender| {
                    if sender.reroute(route) {
                        schedule.push(Reverse((sender.cadence.due(), id)));
                    }
                }),
                Order::Wake(id, ready) => serve(&mut senders, id, |sender| {
                    if sender.route.is_some()
                        && let Some(beat) = sender.cadence.wake(Instant::now(), ready)
                    {
                        sender.send(beat, tally);
                        schedule.push(Reverse((sender.cadence.due(), id)));
                    }
                }),
            }
        }
        let now = Instant::now();
        while let Some(&Reverse((due, id))) = schedule.peek().filter(|Reverse((due, _))| *due <= now) {
            schedule.pop();
            serve(&mut senders, id, |sender| {
                if sender.route.is_some() && sender.cadence.due() == due {
                    let beat = sender.cadence.tick(now);
                    sender.send(beat, tally);
                    schedule.push(Reverse((sender.cadence.due(), id)));
                }
            });
        }
    }
}

/// Does one stream's work, if it is still there. A panic ends that stream's call and no other.
fn serve(senders: &mut HashMap<u64, Box<Sender>>, id: u64, work: impl FnOnce(&mut Sender)) {
    let Some(sender) = senders.get_mut(&id) else { return };
    if catch_unwind(AssertUnwindSafe(|| work(sender))).is_err() {
        sender.line.end(Ending { cause: EndCause::Panicked, quality: MediaQuality::default() });
        senders.remove(&id);
    }
}

/// The first tick that is not before `due`.
fn tick_for(due: Instant, origin: Instant) -> Instant {
    origin + Duration::from_nanos((due - origin).as_nanos().next_multiple_of(TICK.as_nanos()) as u64)
}

/// Asks for real-time scheduling, or failing that for the highest ordinary priority. Neither is needed.
fn raise_priority() {
    use thread_priority::ThreadPriority;
    #[cfg(target_os = "linux")]
    {
        use thread_priority::{RealtimeThreadSchedulePolicy::RoundRobin, ThreadSchedulePolicy::Realtime};
        let thread = thread_priority::thread_native_id();
        if thread_priority::set_thread_priority_and_policy(thread, ThreadPriority::Min, Realtime(RoundRobin)).is_ok() {
            return;
        }
    }
    let _ = thread_priority::set_current_thread_priority(ThreadPriority::Max);
}
