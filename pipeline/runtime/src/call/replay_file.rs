//! Writes a call's replay file. The call's task only queues each step: it is encoded and written on another thread.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_providers::spawn_in_call;
use antiphon_replay::{Encoder, Header, MOST_BYTES, Step};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};

/// Steps that wait for the disk: about a minute of the agent talking. When it is full, the file ends there.
const DISK_QUEUE: usize = 4_096;
/// Steps gather for this long between writes, so a kill loses about as much.
const BETWEEN_WRITES: Duration = Duration::from_millis(250);

pub(super) struct ReplayFile {
    /// Dropping the second has the rest written at once.
    queue: Option<(mpsc::Sender<Step>, oneshot::Sender<()>)>,
    writer: JoinHandle<()>,
}

impl ReplayFile {
    pub(super) fn start(path: PathBuf, header: Header) -> Self {
        let ((queue, steps), (hurry, hurried)) = (mpsc::channel(DISK_QUEUE), oneshot::channel());
        let writer = spawn_in_call(async move {
            if let Err(error) = write(&path, header, steps, hurried).await {
                tracing::warn!("cannot write the replay file {}: {error}", path.display());
            }
        });
        Self { queue: Some((queue, hurry)), writer }
    }

    pub(super) fn is_open(&self) -> bool {
        self.queue.as_ref().is_some_and(|(queue, _)| !queue.is_closed())
    }

    /// Returns whether there was room. The last place in the queue is kept for the end.
    pub(super) fn add(&self, step: Step) -> bool {
        let Some((queue, _)) = self.queue.as_ref().filter(|(queue, _)| queue.capacity() > 1) else { return false };
        // A writer that has gone has logged why.
        let _ = queue.try_send(step);
        true
    }

    /// Only the first end counts.
    pub(super) fn end(&mut self, last: Step) {
        if let Some((queue, _)) = self.queue.take() {
            let _ = queue.try_send(last);
        }
    }

    /// Resolves when all is written, or cannot be.
    pub(super) async fn finish(self) {
        drop(self.queue);
        let _ = self.writer.await;
    }
}

async fn write(
    path: &Path,
    header: Header,
    mut steps: mpsc::Receiver<Step>,
    mut hurried: oneshot::Receiver<()>,
) -> io::Result<()> {
    let path = path.to_owned();
    let mut open = spawn_blocking(move || create(&path, &header)).await??;
    loop {
        let mut batch = Vec::new();
        if open.1.has_ended() || steps.recv_many(&mut batch, DISK_QUEUE).await == 0 {
            return Ok(());
        }
        open = spawn_blocking(move || {
            let ((mut file, mut encoder), mut bytes) = (open, Vec::new());
            batch.into_iter().for_each(|step| encoder.add(step, &mut bytes));
            file.write_all(&bytes).map(|()| (file, encoder))
        })
        .await??;
        if !hurried.is_terminated() {
            let _ = tokio::time::timeout(BETWEEN_WRITES, &mut hurried).await;
        }
    }
}

fn create(path: &Path, header: &Header) -> io::Result<(File, Encoder)> {
    // It holds what the caller said.
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    let mut bytes = Vec::new();
    let encoder = Encoder::begin(header, MOST_BYTES, &mut bytes);
    file.write_all(&bytes).map(|()| (file, encoder))
}

#[cfg(test)]
mod tests {
    use antiphon_core::{Budget, Event, Lanes, Moment, Settings};
    use antiphon_replay::{Checksums, Ending, Log, Start};

    use super::super::engine::Engine;
    use super::*;

    async fn keep_events(path: &Path, count: usize) {
        let lanes = || Lanes { lanes: Vec::new(), timeout: Duration::from_secs(3) };
        let settings = Settings {
            budget: Budget::default(),
            stt: lanes(),
            llm: lanes(),
            tts: lanes(),
            lines: Default::default(),
            idle_after: None,
            writes: false,
            max_call_length: Duration::from_secs(60),
        };
        let start = Start { settings, rescue: None, asks_for_its_opening: false, call_out: None };
        let header = Header { antiphon: "0".into(), call: "c".into(), agent: "a".into(), start: start.clone() };
        let mut engine = Engine::new(&start, Some(ReplayFile::start(path.into(), header)));
        // The test has one thread, so the writer gets no turn meanwhile.
        (0..count).for_each(|_| engine.handle(Moment::default(), Event::Deadline, &mut Vec::new()));
        engine.close().unwrap().finish().await;
    }

    #[tokio::test]
    async fn a_writer_that_falls_behind_ends_the_file_with_no_gap_in_it() {
        for (count, kept, ending) in [(9, 9, Ending::CallEnded), (5_000, DISK_QUEUE - 1, Ending::DiskTooSlow)] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("call.replay");
            keep_events(&path, count).await;
            let log = Log::read(&std::fs::read(path).unwrap(), Checksums::Verify).unwrap();
            assert_eq!((log.reproduce().unwrap().inputs, log.ending), (kept, ending));
        }
    }

    #[tokio::test]
    async fn a_file_that_cannot_be_made_holds_nothing_up_and_replaces_nothing() {
        let taken = tempfile::NamedTempFile::new().unwrap();
        keep_events(taken.path(), 9).await;
        assert_eq!(std::fs::read(taken.path()).unwrap(), b"");
    }
}
