//! The pipeline with no server round it: a program's own sound in, the agent's sound out.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use antiphon_audio::{
    EndCause, Ending, FRAME, Frame, Heard, LineEnd, LineEvent, MediaQuality, PlayoutSource, SampleRate, Sent, line,
};
use antiphon_runtime::{CallInfo, CallRecord, Delays, Models, Node};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;

/// One copy of each embedded model serves every agent.
static MODELS: LazyLock<Models> = LazyLock::new(Models::new);
/// A program that has fallen further behind than this goes on from now, and does not catch up.
const LONGEST_CATCH_UP: Duration = Duration::from_millis(200);

/// What went wrong, in words that name the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

/// An agent that is ready for calls.
pub struct Agent {
    agent: Arc<antiphon_runtime::Agent>,
    node: Arc<Node>,
}

impl Agent {
    /// Reads an agent file, and loads and warms its providers. Its databases and voiced sentences go in `data`.
    pub async fn load(file: impl AsRef<Path>, data: impl AsRef<Path>) -> Result<Self, Error> {
        crate::command::choose_cryptography();
        let (file, data) = (AgentFile::load(file.as_ref()).map_err(error)?, data.as_ref());
        let agent = antiphon_runtime::Agent::load(file, &MODELS, data).await.map_err(error)?;
        agent.warm(Some(&data.join("phrases"))).await.map_err(error)?;
        Ok(Self { agent: Arc::new(agent), node: Arc::new(Node::new(false, Delays::default())) })
    }

    /// Starts a call from this number, with mono sound at 8 or 16 kHz both ways. It must be called within Tokio.
    pub fn call(&self, from: &str, rate: SampleRate) -> Result<Call, Error> {
        if ![SampleRate::NARROW, SampleRate::WIDE].contains(&rate) {
            return Err(error(format_args!("a call's sound is at 8000 or 16000 Hz, not {}", rate.hz())));
        }
        let (from, to) = (from.to_owned(), self.agent.file().name.clone());
        let info = CallInfo { transport: "library", from, to, ..CallInfo::default() };
        let call = antiphon_runtime::Call::new(self.agent.clone(), self.node.clone(), info);
        let ((line, end, source), record) = (line(rate, rate), call.record());
        let closing = end.clone();
        tokio::spawn(async move {
            closing.hang_up_asked().await;
            close(&closing, EndCause::AgentHungUp);
        });
        let task = tokio::spawn(call.run(line, |_| (), std::future::pending()));
        Ok(Call { end, source, record, task, due: Instant::now(), sequence: 0 })
    }
}

/// A call on a line of the program's own. Dropping it hangs up.
pub struct Call {
    end: LineEnd,
    source: PlayoutSource,
    record: Arc<Mutex<CallRecord>>,
    task: JoinHandle<CallRecord>,
    /// When the last frame ended.
    due: Instant,
    sequence: u16,
}

impl Call {
    /// Gives the agent the caller's next 20 ms, and returns the agent's, or `None` once the call has ended.
    ///
    /// Call it for as long as the call lasts: it keeps to real time. Fewer samples are filled up with silence, and more
    /// are an error.
    pub async fn exchange(&mut self, heard: &[i16]) -> Result<Option<Vec<i16>>, Error> {
        let mut frame = Frame::silence(self.source.rate());
        let room = frame.samples().len();
        let too_long = || error(format_args!("20 ms is {room} samples, and {} were given", heard.len()));
        frame.samples_mut().get_mut(..heard.len()).ok_or_else(too_long)?.copy_from_slice(heard);
        let next = if self.due.elapsed() > LONGEST_CATCH_UP { Instant::now() } else { self.due + FRAME };
        tokio::time::sleep_until(next.into()).await;
        if self.task.is_finished() {
            return Ok(None);
        }
        (self.due, self.sequence) = (next, self.sequence.wrapping_add(1));
        let (now, sequence) = (Instant::now(), self.sequence);
        let heard = Heard { frame, ends_at: next, arrived: now, sequence: Some(sequence), concealed: false };
        self.end.report(LineEvent::Heard(heard));
        let (spoken, progress) = self.source.next_frame().unzip();
        self.end.report(LineEvent::Sent(Sent { at: now, sequence, late: Duration::ZERO, progress }));
        Ok(Some(spoken.map_or_else(|| vec![0; room], |frame| frame.samples().to_vec())))
    }

    /// The caller presses one of `0` to `9`, `*` and `#`. Anything else is ignored.
    pub fn press(&self, key: char) {
        if key.is_ascii_digit() || "*#".contains(key) {
            self.end.report(LineEvent::Key(key));
        }
    }

    /// The caller types a message, which is answered aloud.
    pub fn type_in(&self, message: &str) {
        self.end.report(LineEvent::Typed(message.to_owned()));
    }

    /// The call's record so far, as `/api/calls/{id}` gives it. It is neither stored nor redacted.
    pub fn record(&self) -> Value {
        serde_json::to_value(&*self.record.lock()).unwrap_or_default()
    }

    /// Ends the call, and returns its whole record.
    pub async fn hang_up(mut self) -> Value {
        close(&self.end, EndCause::CallerHungUp);
        let _ = (&mut self.task).await;
        self.record()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        close(&self.end, EndCause::CallerHungUp);
    }
}

fn close(end: &LineEnd, cause: EndCause) {
    end.end(Ending { cause, quality: MediaQuality::default() });
}
