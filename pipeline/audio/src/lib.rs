//! Frames, the line that every transport hands over, resampling and voice activity detection.

mod echo;
mod fade;
mod frame;
pub mod g711;
mod line;
mod noise_floor;
mod playout;
mod resample;
mod speech;
pub mod tones;
mod voicing;

pub use frame::{FRAME, Frame, SampleRate, first_audible};
pub use line::{EndCause, Ending, Heard, Line, LineEnd, LineEvent, MediaQuality, Sent, TransferError, line};
pub use playout::{ClipId, Playout, PlayoutSource, Progress};
pub use resample::Resampler;
pub use speech::{SpeechDetector, SpeechEdge};
