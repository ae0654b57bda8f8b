//! The caller's audio on its way to a service, and our count of it.

use std::time::Duration;

use antiphon_audio::{Frame, SampleRate};
use bytes::BytesMut;
use tokio_tungstenite::tungstenite::Message;

pub(super) struct Uplink {
    rate: SampleRate,
    samples: usize,
    /// The bytes that make a message worth sending.
    batch: usize,
    /// Each message is split off this, which gets its room back once they are written.
    unsent: BytesMut,
}

impl Uplink {
    /// Audio goes as 16-bit PCM, in messages of at least `batch`.
    pub fn new(rate: SampleRate, batch: Duration) -> Self {
        Self { rate, samples: 0, batch: rate.samples(batch) * size_of::<i16>(), unsent: BytesMut::new() }
    }

    /// Room cannot be taken back while a message holds a part of it, so it is made for many frames at once.
    pub fn make_room(&mut self, frames: usize) {
        self.unsent.reserve(frames * size_of::<[i16; Frame::CAPACITY]>());
    }

    pub fn push(&mut self, frame: &Frame) -> Option<Message> {
        self.samples += frame.samples().len();
        let start = self.unsent.len();
        self.unsent.resize(start + size_of_val(frame.samples()), 0);
        let pairs = self.unsent[start..].as_chunks_mut().0;
        pairs.iter_mut().zip(frame.samples()).for_each(|(pair, sample)| *pair = sample.to_le_bytes());
        if self.unsent.len() >= self.batch { self.flush() } else { None }
    }

    /// What is waiting, however little. An empty binary message may close a stream.
    pub fn flush(&mut self) -> Option<Message> {
        (!self.unsent.is_empty()).then(|| Message::binary(self.unsent.split().freeze()))
    }

    /// How much audio there has been.
    pub fn end(&self) -> Duration {
        self.rate.duration(self.samples)
    }

    /// A service's float seconds, as a whole number of the samples that there have been.
    pub fn position(&self, seconds: f64) -> Duration {
        self.rate.duration(((seconds * f64::from(self.rate.hz())).round() as usize).min(self.samples))
    }
}
