//! The header of a WAV stream, whose lengths cannot be trusted since it is written before the audio.

use antiphon_audio::SampleRate;

const LONGEST_HEADER: usize = 4_096;

pub(crate) enum Start {
    /// More bytes are needed to tell.
    Unknown,
    /// There is no header.
    Bare,
    /// The rate, and where the samples begin.
    Wav(SampleRate, usize),
    /// It is not 16-bit mono PCM.
    Unplayable,
}

pub(crate) fn read_start(bytes: &[u8]) -> Start {
    let number = |at: usize, width: usize| {
        bytes.get(at..at + width).map(|field| field.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)))
    };
    match bytes.first_chunk() {
        None => return Start::Unknown,
        Some(b"RIFF") => {}
        Some(b"OggS" | b"fLaC" | [b'I', b'D', b'3', _]) => return Start::Unplayable,
        Some(_) => return Start::Bare,
    }
    let (mut at, mut rate) = (12, None);
    while at < LONGEST_HEADER {
        let (Some(name), Some(length)) = (bytes.get(at..at + 4), number(at + 4, 4)) else { return Start::Unknown };
        if name == b"data" {
            return rate.map_or(Start::Unplayable, |rate| Start::Wav(rate, at + 8));
        }
        if name == b"fmt " && (number(at + 10, 2), number(at + 22, 2)) == (Some(1), Some(16)) {
            rate = number(at + 12, 4).and_then(SampleRate::new);
        }
        at += 8 + (length as usize).min(LONGEST_HEADER).next_multiple_of(2);
    }
    Start::Unplayable
}
