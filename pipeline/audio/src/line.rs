//! What a transport hands to the pipeline: sound and keys in, sound out.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot, watch};

use crate::playout::playout;
use crate::{ClipId, Frame, Playout, PlayoutSource, Progress, SampleRate, tones};

/// Five seconds of frames in and packets out. When it is full, further events are dropped and counted.
const EVENT_QUEUE: usize = 512;
/// Runs of keys that wait for the transport. When it is full, further ones are dropped.
const KEY_QUEUE: usize = 16;
/// Keys that go as tones. The engine counts its own clips up from 1.
const KEY_TONES: ClipId = ClipId(u32::MAX);

/// Something that happened on a line.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "boxing the frame would allocate fifty times a second")]
pub enum LineEvent {
    /// The caller's sound. Frames are in order and gapless: the transport fills in what never arrived.
    Heard(Heard),
    /// The caller pressed one of `0`-`9`, `*`, `#`, `A`-`D`.
    Key(char),
    /// The caller typed a message.
    Typed(String),
    /// The far end put the call on hold, or took it off.
    Hold(bool),
    /// A packet left. Unless sound began or ended with it, word of it may come as late as the next.
    Sent(Sent),
    /// [`Line::transfer`] did not work, and the caller is still here.
    TransferFailed(TransferError),
}

/// Why a transfer did not work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferError {
    /// This line cannot transfer.
    Unsupported,
    /// The target is not something that can be dialled.
    BadTarget,
    /// The far end would not try, and said so with this SIP status.
    Refused(u16),
    /// The far end tried, and the target gave this SIP status.
    Failed(u16),
    /// No outcome came in time.
    NoAnswer,
}

impl fmt::Display for TransferError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported => f.write_str("this line cannot transfer"),
            Self::BadTarget => f.write_str("the target is not a number, an extension or a sip: or tel: URI"),
            Self::Refused(status) => write!(f, "the caller's side refused the transfer with {status}"),
            Self::Failed(status) => write!(f, "the transfer's target gave {status}"),
            Self::NoAnswer => f.write_str("the transfer was not answered in time"),
        }
    }
}

impl std::error::Error for TransferError {}

/// A frame from the caller.
#[derive(Debug)]
pub struct Heard {
    /// The sound.
    pub frame: Frame,
    /// When the frame's last sample would have arrived on a line with no jitter, by the RTP clock.
    pub ends_at: Instant,
    /// When it did arrive, or was made up.
    pub arrived: Instant,
    /// The packet that carried it. `None` when no packet did.
    pub sequence: Option<u16>,
    /// It stands in for a packet that is lost or late, so it is no evidence of speech or of silence.
    pub concealed: bool,
}

/// A packet that left.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    /// When it was handed to the network.
    pub at: Instant,
    /// Its RTP sequence number.
    pub sequence: u16,
    /// How long after its due time it left.
    pub late: Duration,
    /// The clip that it carried. `None` for silence.
    pub progress: Option<Progress>,
}

/// Why a line closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndCause {
    /// The caller hung up.
    CallerHungUp,
    /// [`Line::hang_up`] was called, or the line was dropped.
    AgentHungUp,
    /// The caller has been handed to someone else.
    Transferred,
    /// Nothing has come from the far end for too long.
    MediaTimeout,
    /// Signalling or the network failed.
    TransportFailed,
    /// Our own code panicked while it carried this line.
    Panicked,
}

/// How the media fared over a whole call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MediaQuality {
    /// The codec's name in SDP.
    pub codec: String,
    /// Audio packets received and played.
    pub packets_received: u64,
    /// Packets that never came, or came too late.
    pub packets_lost: u64,
    /// Packets dropped as malformed, duplicated or from a stranger.
    pub packets_dropped: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Interarrival jitter (RFC 3550 §6.4.1).
    pub jitter: Duration,
    /// The round trip by RTCP, if the far end sent reports.
    pub round_trip: Option<Duration>,
    /// The share of our packets that the far end reported lost, from 0 to 1.
    pub far_loss: Option<f64>,
    /// The jitter that the far end reported.
    pub far_jitter: Option<Duration>,
    /// The SRTP suite. `None` for plain RTP.
    pub encryption: Option<String>,
}

/// The last word from a line.
#[derive(Clone, Debug)]
pub struct Ending {
    /// Why it closed.
    pub cause: EndCause,
    /// How the media fared.
    pub quality: MediaQuality,
}

/// The pipeline's end of a line. Dropping it hangs up.
pub struct Line {
    /// The rate of the caller's frames: 8 or 16 kHz.
    pub heard_rate: SampleRate,
    /// What happens on the line.
    pub events: mpsc::Receiver<LineEvent>,
    /// Where the agent's sound goes.
    pub playout: Playout,
    /// Resolves when the line has closed.
    pub ending: oneshot::Receiver<Ending>,
    hang_up: watch::Sender<bool>,
    transfers: Arc<OnceLock<mpsc::Sender<String>>>,
    keys: Arc<OnceLock<mpsc::Sender<String>>>,
    /// For the line's own refusal. It is weak, so that `events` still closes with the transport.
    own_events: mpsc::WeakSender<LineEvent>,
    overflowed: Arc<AtomicU64>,
}

impl Line {
    /// Asks the transport to end the call. [`Line::ending`] follows.
    pub fn hang_up(&self) {
        self.hang_up.send_replace(true);
    }

    /// Whether [`Line::transfer`] is worth trying.
    pub fn can_transfer(&self) -> bool {
        self.transfers.get().is_some()
    }

    /// Hands the caller to a number, an extension or a URI. Either the line ends as [`EndCause::Transferred`], or
    /// [`LineEvent::TransferFailed`] follows. While one transfer is under way, asking for another does nothing.
    pub fn transfer(&self, target: &str) {
        if let Some(transfers) = self.transfers.get() {
            let _ = transfers.try_send(target.into());
        } else if let Some(events) = self.own_events.upgrade() {
            let _ = events.try_send(LineEvent::TransferFailed(TransferError::Unsupported));
        }
    }

    /// Presses keys: `0`-`9`, `*`, `#` and `A`-`D`, with `,` for a pause. They take [`tones::length_of_keys`]. Where
    /// the transport has no way of its own, they are played as tones.
    pub fn send_keys(&self, keys: &str) {
        if let Some(transport) = self.keys.get() {
            let _ = transport.try_send(keys.into());
        } else {
            self.playout.play(KEY_TONES, &tones::keys(self.playout.rate(), keys));
            self.playout.finish(KEY_TONES);
        }
    }

    /// The events that were dropped because the pipeline fell behind.
    pub fn overflowed(&self) -> u64 {
        self.overflowed.load(Ordering::Relaxed)
    }
}

/// The transport's end of a line. Clones share it.
#[derive(Clone)]
pub struct LineEnd {
    events: mpsc::Sender<LineEvent>,
    ending: Arc<parking_lot::Mutex<Option<oneshot::Sender<Ending>>>>,
    hang_up: watch::Receiver<bool>,
    transfers: Arc<OnceLock<mpsc::Sender<String>>>,
    keys: Arc<OnceLock<mpsc::Sender<String>>>,
    overflowed: Arc<AtomicU64>,
    /// A report that will go ahead of the next event. The lock keeps the two in order.
    unhurried: Arc<parking_lot::Mutex<Option<Sent>>>,
}

impl LineEnd {
    /// Passes an event on without waiting.
    pub fn report(&self, event: LineEvent) {
        let mut unhurried = self.unhurried.lock();
        self.pass_on(&mut unhurried);
        self.push(event);
    }

    /// Tells of a packet that calls for nothing to be done. It goes with the next event, as a rule the caller's next
    /// frame, which halves how often the call is woken.
    pub fn mention(&self, sent: Sent) {
        let mut unhurried = self.unhurried.lock();
        self.pass_on(&mut unhurried);
        *unhurried = Some(sent);
    }

    /// Passes on what has been [mentioned](Self::mention), when no event may follow.
    pub fn flush(&self) {
        self.pass_on(&mut self.unhurried.lock());
    }

    fn pass_on(&self, unhurried: &mut Option<Sent>) {
        if let Some(sent) = unhurried.take() {
            self.push(LineEvent::Sent(sent));
        }
    }

    fn push(&self, event: LineEvent) {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.events.try_send(event) {
            self.overflowed.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Resolves when the pipeline wants the call ended.
    pub async fn hang_up_asked(&self) {
        // An error means that the line was dropped, which hangs up too.
        let _ = self.hang_up.clone().wait_for(|asked| *asked).await;
    }

    /// Makes the line one that can transfer, and gives the targets that are asked for. Only the first call counts.
    pub fn take_transfers(&self) -> mpsc::Receiver<String> {
        let (transfers, targets) = mpsc::channel(1);
        let _ = self.transfers.set(transfers);
        targets
    }

    /// Takes over [`Line::send_keys`], and gives the keys that are asked for. Only the first call counts.
    pub fn take_keys(&self) -> mpsc::Receiver<String> {
        let (keys, asked) = mpsc::channel(KEY_QUEUE);
        let _ = self.keys.set(keys);
        asked
    }

    /// Closes the line. Only the first ending counts.
    pub fn end(&self, ending: Ending) {
        self.flush();
        if let Some(sender) = self.ending.lock().take() {
            let _ = sender.send(ending);
        }
    }
}

/// Makes a line that hears at one rate and speaks at another.
pub fn line(heard_rate: SampleRate, spoken_rate: SampleRate) -> (Line, LineEnd, PlayoutSource) {
    let (event_sender, events) = mpsc::channel(EVENT_QUEUE);
    let (ending_sender, ending) = oneshot::channel();
    let (hang_up, hang_up_asked) = watch::channel(false);
    let (playout, source) = playout(spoken_rate);
    let overflowed = Arc::new(AtomicU64::new(0));
    let (transfers, own_events) = (Arc::new(OnceLock::new()), event_sender.downgrade());
    let keys = Arc::new(OnceLock::new());
    let end = LineEnd {
        events: event_sender,
        ending: Arc::new(parking_lot::Mutex::new(Some(ending_sender))),
        hang_up: hang_up_asked,
        transfers: transfers.clone(),
        keys: keys.clone(),
        overflowed: overflowed.clone(),
        unhurried: Arc::default(),
    };
    (Line { heard_rate, events, playout, ending, hang_up, transfers, keys, own_events, overflowed }, end, source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_that_is_mentioned_waits_for_the_next_event_and_keeps_its_place() {
        let (mut line, end, _) = line(SampleRate::NARROW, SampleRate::NARROW);
        let packet = |sequence| Sent { at: Instant::now(), sequence, late: Duration::ZERO, progress: None };
        let mut waiting = || {
            let name = |event| if let LineEvent::Sent(sent) = event { sent.sequence.to_string() } else { "key".into() };
            std::iter::from_fn(|| line.events.try_recv().ok()).map(name).collect::<Vec<_>>().join(" ")
        };
        end.mention(packet(1));
        assert_eq!(waiting(), "");
        end.report(LineEvent::Key('5'));
        assert_eq!(waiting(), "1 key");
        end.mention(packet(2));
        end.mention(packet(3));
        assert_eq!(waiting(), "2");
        end.flush();
        end.flush();
        assert_eq!(waiting(), "3");
    }
}
