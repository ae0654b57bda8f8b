//! Writes lines on a thread of their own, so that a full pipe or a paused terminal does not stall a call.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use tracing_subscriber::fmt::MakeWriter;

/// When this many lines are waiting, new ones are dropped and counted.
const LINES: usize = 4096;
const FLUSH: Duration = Duration::from_secs(1);

static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Lines that found their queue full.
pub fn lines_dropped() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

enum Entry {
    Line(Vec<u8>),
    /// Dropping it tells that the lines before it are written.
    Mark(mpsc::Sender<()>),
}

#[derive(Clone)]
pub struct LogQueue(SyncSender<Entry>);

impl LogQueue {
    pub fn start(mut output: impl Write + Send + 'static) -> Result<Self, String> {
        let (queue, entries) = mpsc::sync_channel(LINES);
        let write = move || {
            for entry in entries {
                match entry {
                    Entry::Line(line) => drop(output.write_all(&line)),
                    Entry::Mark(reached) => drop(reached),
                }
            }
        };
        let started = thread::Builder::new().name("log".to_owned()).spawn(write);
        started.map(|_| Self(queue)).map_err(|error| format!("cannot start the log's thread: {error}"))
    }

    /// `line` brings its own line break.
    pub fn push(&self, line: impl Into<Vec<u8>>) {
        if self.0.try_send(Entry::Line(line.into())).is_err() {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Gives the lines that are waiting a moment to get out. It blocks.
    pub fn flush(&self) {
        let (mark, reached) = mpsc::channel();
        if self.0.try_send(Entry::Mark(mark)).is_ok() {
            let _ = reached.recv_timeout(FLUSH);
        }
    }
}

impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(line);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_that_nobody_reads_costs_lines_and_holds_up_nobody() {
        let (_unread, pipe) = io::pipe().unwrap();
        let queue = LogQueue::start(pipe).unwrap();
        (0..3 * LINES).for_each(|_| queue.push([b'x'; 1024]));
        assert!(lines_dropped() > LINES as u64);
    }
}
