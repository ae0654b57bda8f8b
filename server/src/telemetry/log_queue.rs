//! Writes the log on its own thread, so that a full pipe or a paused terminal does not stall a call.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use tracing_subscriber::fmt::MakeWriter;

/// When this many lines are waiting, new ones are dropped.
const LINES: usize = 1024;
const FLUSH: Duration = Duration::from_secs(1);

enum Entry {
    Line(Vec<u8>),
    /// Dropping it tells that the lines before it are written.
    Mark(mpsc::Sender<()>),
}

#[derive(Clone)]
pub(super) struct LogQueue(SyncSender<Entry>);

impl LogQueue {
    pub(super) fn start() -> io::Result<Self> {
        let (queue, entries) = mpsc::sync_channel(LINES);
        thread::Builder::new().name("log".to_owned()).spawn(move || {
            for entry in entries {
                match entry {
                    Entry::Line(line) => drop(io::stderr().write_all(&line)),
                    Entry::Mark(reached) => drop(reached),
                }
            }
        })?;
        Ok(Self(queue))
    }

    pub(super) fn flush(&self) {
        let (mark, reached) = mpsc::channel();
        if self.0.try_send(Entry::Mark(mark)).is_ok() {
            let _ = reached.recv_timeout(FLUSH);
        }
    }
}

impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send(Entry::Line(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> MakeWriter<'a> for LogQueue {
    type Writer = &'a Self;

    fn make_writer(&'a self) -> &'a Self {
        self
    }
}
