//! What Twilio is sent of the pacer's packets, and when a clip counts as played. It does no I/O and is told the time.
//!
//! Twilio queues whatever it gets. So silence is not sent, lest a stall delay the rest of the call; a clip ends only
//! when Twilio has echoed the mark after it; and what is cleared here is cleared there.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use antiphon_audio::{ClipId, Sent};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

/// A mark that has not come back by now is taken for lost.
const MARK_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Playback {
    stream: String,
    /// The playout's count, as last seen.
    clears: u64,
    /// The clip whose sound Twilio may still hold.
    sounding: Option<ClipId>,
    /// A clip's last packet, until its mark is back.
    unconfirmed: Option<Sent>,
    /// For Twilio. It is emptied after each packet.
    pub messages: VecDeque<String>,
    /// For the pipeline. It is emptied after each packet and mark.
    pub played: VecDeque<Sent>,
}

impl Playback {
    pub fn new(stream: String, clears: u64) -> Self {
        Self { stream, clears, sounding: None, unconfirmed: None, messages: VecDeque::new(), played: VecDeque::new() }
    }

    /// The pacer made a packet, after the playout had been cleared `clears` times.
    pub fn on_packet(&mut self, sent: Sent, payload: &[u8], clears: u64) {
        if std::mem::replace(&mut self.clears, clears) != clears
            && let Some(cut) = self.sounding.take()
        {
            self.messages.push_back(json!({"event": "clear", "streamSid": self.stream}).to_string());
            self.unconfirmed = None;
            if sent.progress.is_some_and(|progress| progress.clip == cut) {
                return;
            }
        }
        if sent.progress.is_some() || self.unconfirmed.is_some_and(|last| sent.at - last.at > MARK_PATIENCE) {
            self.confirm(sent.at);
        }
        let Some(progress) = sent.progress else { return self.played.push_back(sent) };
        self.sounding = Some(progress.clip);
        let media = json!({"event": "media", "streamSid": self.stream, "media": {"payload": STANDARD.encode(payload)}});
        self.messages.push_back(media.to_string());
        if progress.finished {
            let mark =
                json!({"event": "mark", "streamSid": self.stream, "mark": {"name": progress.clip.0.to_string()}});
            self.messages.push_back(mark.to_string());
            self.unconfirmed = Some(sent);
        } else {
            self.played.push_back(sent);
        }
    }

    pub fn on_mark(&mut self, now: Instant, name: &str) {
        if self.sounding.is_some_and(|clip| name.parse() == Ok(clip.0)) {
            self.confirm(now);
        }
    }

    /// Lets a clip that waits for its mark end.
    pub fn confirm(&mut self, now: Instant) {
        if let Some(last) = self.unconfirmed.take() {
            self.sounding = None;
            self.played.push_back(Sent { at: now, ..last });
        }
    }
}

#[cfg(test)]
mod tests {
    use antiphon_audio::{FRAME, Progress};
    use serde_json::Value;

    use super::*;

    struct Call(Instant, Playback);

    impl Call {
        fn new() -> Self {
            Self(Instant::now(), Playback::new("MZ1".into(), 0))
        }

        /// The events that Twilio is sent for a packet of this clip, or of silence.
        fn packet(&mut self, clip: Option<(u32, bool)>, clears: u64) -> Vec<String> {
            self.0 += FRAME;
            let progress = clip.map(|(id, finished)| Progress { clip: ClipId(id), played: FRAME, finished, level: 9 });
            self.1.on_packet(Sent { at: self.0, sequence: 0, late: Duration::ZERO, progress }, &[0xFF; 160], clears);
            let event = |text: String| serde_json::from_str::<Value>(&text).unwrap()["event"].as_str().unwrap().into();
            self.1.messages.drain(..).map(event).collect()
        }

        fn finished(&self) -> Vec<u32> {
            self.1.played.iter().filter_map(|sent| sent.progress.filter(|it| it.finished)).map(|it| it.clip.0).collect()
        }
    }

    #[test]
    fn a_clip_ends_when_its_mark_is_back_or_overdue_or_the_next_begins() {
        let mut call = Call::new();
        assert_eq!(call.packet(Some((1, true)), 0), ["media", "mark"]);
        assert!(call.packet(None, 0).is_empty());
        call.1.on_mark(call.0, "7");
        assert!(call.finished().is_empty());
        call.1.on_mark(call.0, "1");
        assert_eq!(call.finished(), [1]);

        call.packet(Some((2, true)), 0);
        call.packet(Some((3, true)), 0);
        (0..150).for_each(|_| drop(call.packet(None, 0)));
        assert_eq!(call.finished(), [1, 2]);
        call.packet(None, 0);
        assert_eq!(call.finished(), [1, 2, 3]);
    }

    #[test]
    fn a_cleared_clip_is_cleared_at_twilio_and_its_echoed_mark_is_no_proof_of_play() {
        let mut call = Call::new();
        call.packet(Some((1, true)), 0);
        assert_eq!(call.packet(Some((2, false)), 1), ["clear", "media"]);
        call.1.on_mark(call.0, "1");
        assert!(call.finished().is_empty());
        // A gap in the voice is no reason to drop what Twilio holds.
        assert!(call.packet(None, 1).is_empty());
        assert_eq!(call.packet(Some((2, false)), 2), ["clear"]);
        assert!(call.packet(None, 3).is_empty());
    }
}
