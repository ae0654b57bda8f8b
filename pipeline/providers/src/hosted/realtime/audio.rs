//! Audio as the API carries it, in base64: G.711 for a telephone line, and PCM at 24 kHz for any other.

use antiphon_audio::{Resampler, SampleRate, g711};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::BytesMut;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

use crate::ProviderError;
use crate::hosted::service::Service;

pub(super) fn format(line: SampleRate) -> Value {
    if line == SampleRate::NARROW {
        json!({"type": "audio/pcmu"})
    } else {
        json!({"type": "audio/pcm", "rate": 24_000})
    }
}

fn wire_rate(line: SampleRate) -> SampleRate {
    if line == SampleRate::NARROW { line } else { SampleRate::SUPER_WIDE }
}

/// It runs for every frame, so it keeps its buffers.
pub(super) struct Encoder {
    is_narrow: bool,
    resampler: Resampler,
    samples: Vec<i16>,
    bytes: Vec<u8>,
    text: BytesMut,
}

impl Encoder {
    pub fn new(line: SampleRate) -> Self {
        let (is_narrow, resampler) = (line == SampleRate::NARROW, Resampler::new(line, wire_rate(line)));
        Self { is_narrow, resampler, samples: Vec::new(), bytes: Vec::new(), text: BytesMut::new() }
    }

    /// The event that adds `samples` to the input buffer, if any are ready.
    pub fn append(&mut self, samples: &[i16], is_last: bool) -> Option<Message> {
        self.resampler.push(samples, &mut self.samples);
        if is_last {
            self.resampler.flush(&mut self.samples);
        }
        self.bytes.clear();
        match self.is_narrow {
            true => self.bytes.extend(self.samples.drain(..).map(g711::to_mu_law)),
            false => self.bytes.extend(self.samples.drain(..).flat_map(i16::to_le_bytes)),
        }
        if self.bytes.is_empty() {
            return None;
        }
        let (head, tail) = (br#"{"type":"input_audio_buffer.append","audio":""#, br#""}"#);
        let length = self.bytes.len().div_ceil(3) * 4;
        self.text.reserve(head.len() + length + tail.len());
        self.text.extend_from_slice(head);
        self.text.resize(head.len() + length, 0);
        BASE64_STANDARD.encode_slice(&self.bytes, &mut self.text[head.len()..]).expect("room was made for it");
        self.text.extend_from_slice(tail);
        Some(Message::Text(Utf8Bytes::try_from(self.text.split()).expect("base64 is ASCII")))
    }
}

pub(super) struct Decoder {
    is_narrow: bool,
    resampler: Resampler,
    /// A delta may end inside a sample.
    bytes: Vec<u8>,
}

impl Decoder {
    pub fn new(line: SampleRate) -> Self {
        let resampler = Resampler::new(wire_rate(line), line);
        Self { is_narrow: line == SampleRate::NARROW, resampler, bytes: Vec::new() }
    }

    pub fn decode(&mut self, service: &Service, delta: &Value) -> Result<Vec<i16>, ProviderError> {
        let decoded = delta.as_str().and_then(|text| BASE64_STANDARD.decode_vec(text, &mut self.bytes).ok());
        decoded.ok_or_else(|| service.garbled("audio that is not base64"))?;
        if self.is_narrow {
            return Ok(self.bytes.drain(..).map(g711::from_mu_law).collect());
        }
        let whole: Vec<_> = self.bytes.as_chunks().0.iter().copied().map(i16::from_le_bytes).collect();
        self.bytes.drain(..whole.len() * size_of::<i16>());
        let mut samples = Vec::new();
        self.resampler.push(&whole, &mut samples);
        Ok(samples)
    }
}
