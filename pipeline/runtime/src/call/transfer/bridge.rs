//! Joins two lines: each hears the other's sound and keys, until either hangs up.

use std::time::Duration;

use antiphon_audio::{ClipId, Ending, Frame, Line, LineEvent, Resampler, Sent, first_audible, tones};

/// The two ends' clocks drift, and sound comes in bursts after a stall. Silence is dropped when more than the first of
/// these is waiting, and anything at the second, so that the delay cannot grow. Each allows for a packet that has
/// left and is yet to be reported.
const BACKLOG: [Duration; 2] = [Duration::from_millis(80), Duration::from_millis(320)];
/// Far above the engine's own clips, whose last packets may still be reported.
const FIRST_CLIP: u32 = 1 << 31;
const HOLD_CLIP: ClipId = ClipId(FIRST_CLIP - 1);
/// Somebody who is on hold hears this much of a ring, this often.
const HOLD_TONE: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(3)];

/// Returns the caller's ending if theirs came first.
pub(in crate::call) async fn bridge(caller: &mut Line, person: &mut Line) -> Option<Ending> {
    let (mut to_caller, mut to_person) = (Relay::new(person, caller), Relay::new(caller, person));
    loop {
        tokio::select! {
            ending = &mut caller.ending => return ending.ok(),
            _ = &mut person.ending => return None,
            Some(event) = caller.events.recv() => pass_on(event, (&mut to_person, person), (&mut to_caller, caller)),
            Some(event) = person.events.recv() => pass_on(event, (&mut to_caller, caller), (&mut to_person, person)),
        }
    }
}

fn pass_on(event: LineEvent, (onwards, other): (&mut Relay, &Line), (back, own): (&mut Relay, &Line)) {
    match event {
        LineEvent::Heard(heard) => onwards.sound(&heard.frame, other),
        LineEvent::Key(key) => onwards.key(key, other),
        LineEvent::Sent(sent) => back.on_sent(sent, own),
        LineEvent::Hold(on_hold) => onwards.hold(on_hold, other),
        LineEvent::Typed(_) | LineEvent::TransferFailed(_) => {}
    }
}

/// One direction of the bridge.
struct Relay {
    resampler: Resampler,
    converted: Vec<i16>,
    clip: ClipId,
    /// The clip's samples so far, and how much of it has left.
    queued: usize,
    played: Duration,
    on_hold: bool,
}

impl Relay {
    fn new(from: &Line, to: &Line) -> Self {
        let resampler = Resampler::new(from.heard_rate, to.playout.rate());
        let clip = ClipId(FIRST_CLIP);
        Self { resampler, converted: Vec::new(), clip, queued: 0, played: Duration::ZERO, on_hold: false }
    }

    fn sound(&mut self, frame: &Frame, to: &Line) {
        let is_audible = first_audible(frame.rate(), frame.samples()).is_some();
        let waiting = to.playout.rate().duration(self.queued).saturating_sub(self.played);
        if self.on_hold || waiting > BACKLOG[usize::from(is_audible)] {
            return;
        }
        self.converted.clear();
        self.resampler.push(frame.samples(), &mut self.converted);
        to.playout.play(self.clip, &self.converted);
        self.queued += self.converted.len();
    }

    /// A key that goes as a tone is a clip of its own, so ours must end to let it by.
    fn key(&mut self, key: char, to: &Line) {
        to.playout.finish(self.clip);
        to.send_keys(key.encode_utf8(&mut [0; 4]));
        self.begin_a_clip();
    }

    /// A line that holds sends us nothing, and whoever is left in dead silence hangs up.
    fn hold(&mut self, on_hold: bool, to: &Line) {
        if std::mem::replace(&mut self.on_hold, on_hold) != on_hold {
            to.playout.clear();
            self.begin_a_clip();
            self.reassure(to);
        }
    }

    fn reassure(&self, to: &Line) {
        if self.on_hold {
            let [sounding, whole] = HOLD_TONE.map(|length| to.playout.rate().samples(length));
            let mut samples = tones::ring(to.playout.rate());
            samples.truncate(sounding);
            samples.resize(whole, 0);
            to.playout.play(HOLD_CLIP, &samples);
            to.playout.finish(HOLD_CLIP);
        }
    }

    fn begin_a_clip(&mut self) {
        (self.clip.0, self.queued, self.played) = (self.clip.0 + 1, 0, Duration::ZERO);
    }

    fn on_sent(&mut self, sent: Sent, to: &Line) {
        match sent.progress {
            Some(progress) if progress.clip == self.clip => self.played = progress.played,
            Some(progress) if progress.clip == HOLD_CLIP && progress.finished => self.reassure(to),
            _ => {}
        }
    }
}
