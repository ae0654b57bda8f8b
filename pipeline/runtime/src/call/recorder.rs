//! Writes a call as a two-track WAV file, in which time runs as it did on the wire.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use antiphon_audio::{ClipId, FRAME, Heard, Resampler, SampleRate, Sent};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

/// Sound is written once it is this old, when nothing more can arrive for it.
const SETTLES_AFTER: Duration = Duration::from_secs(2);
/// A track goes on where it left off, unless that is further than this from the true time.
const LARGEST_DRIFT: Duration = Duration::from_millis(60);
/// Runs of two seconds that wait for the disk. When it is full, the recording stops there.
const DISK_QUEUE: usize = 30;
const CALLER: usize = 0;
const AGENT: usize = 1;

pub(super) struct Recorder {
    rate: SampleRate,
    spoken_rate: SampleRate,
    began: Instant,
    /// The agent's sound that has not been sent, and how much of each clip has.
    queued: VecDeque<(ClipId, VecDeque<i16>, usize)>,
    resampler: Resampler,
    unwritten: VecDeque<[i16; 2]>,
    written: usize,
    next: [usize; 2],
    disk: Option<mpsc::Sender<Vec<[i16; 2]>>>,
    writer: JoinHandle<bool>,
}

impl Recorder {
    pub(super) fn start(path: PathBuf, rate: SampleRate, spoken_rate: SampleRate, began: Instant) -> Self {
        let (disk, runs) = mpsc::channel(DISK_QUEUE);
        let writer = antiphon_providers::spawn_in_call(async move {
            let result = write(&path, rate, runs).await;
            result.inspect_err(|error| tracing::warn!("cannot write the recording {}: {error}", path.display())).is_ok()
        });
        let (queued, unwritten, resampler) = (VecDeque::new(), VecDeque::new(), Resampler::new(spoken_rate, rate));
        Self {
            rate,
            spoken_rate,
            began,
            queued,
            resampler,
            unwritten,
            written: 0,
            next: [0; 2],
            disk: Some(disk),
            writer,
        }
    }

    pub(super) fn on_queued(&mut self, clip: ClipId, samples: &[i16]) {
        match self.queued.iter_mut().find(|(id, ..)| *id == clip) {
            Some((_, queued, _)) => queued.extend(samples),
            None => self.queued.push_back((clip, samples.iter().copied().collect(), 0)),
        }
    }

    pub(super) fn on_cleared(&mut self) {
        self.queued.clear();
    }

    pub(super) fn on_heard(&mut self, heard: &Heard) {
        let starts = heard.ends_at.saturating_duration_since(self.began).saturating_sub(heard.frame.duration());
        self.place(CALLER, starts, heard.frame.samples());
    }

    pub(super) fn on_sent(&mut self, sent: Sent) {
        let mut frame = Vec::new();
        if let Some(progress) = sent.progress
            && let Some((_, queued, taken)) = self.queued.iter_mut().find(|(id, ..)| *id == progress.clip)
        {
            frame.extend(
                queued.drain(..self.spoken_rate.samples(progress.played).saturating_sub(*taken).min(queued.len())),
            );
            *taken += frame.len();
            self.queued.retain(|(id, ..)| *id != progress.clip || !progress.finished);
        }
        frame.resize(frame.len().max(self.spoken_rate.samples(FRAME)), 0);
        let mut samples = Vec::new();
        self.resampler.push(&frame, &mut samples);
        self.place(AGENT, sent.at.saturating_duration_since(self.began), &samples);
    }

    fn place(&mut self, track: usize, at: Duration, samples: &[i16]) {
        if self.disk.is_none() {
            return;
        }
        let due = self.rate.samples(at);
        let drifted = due.abs_diff(self.next[track]) > self.rate.samples(LARGEST_DRIFT);
        let start = (if drifted { due } else { self.next[track] }).max(self.written);
        self.next[track] = start + samples.len();
        self.unwritten.resize(self.unwritten.len().max(self.next[track] - self.written), [0; 2]);
        self.unwritten.range_mut(start - self.written..).zip(samples).for_each(|(pair, &sample)| pair[track] = sample);
        let settled = self.rate.samples(SETTLES_AFTER);
        if self.unwritten.len() >= 2 * settled {
            self.write_out(self.unwritten.len() - settled);
        }
    }

    fn write_out(&mut self, count: usize) {
        self.written += count;
        let run = self.unwritten.drain(..count).collect();
        if let Some(Err(error)) = self.disk.as_ref().map(|disk| disk.try_send(run)) {
            if matches!(error, mpsc::error::TrySendError::Full(_)) {
                tracing::warn!("the disk is too slow, so a recording was cut short");
            }
            self.disk = None;
        }
    }

    /// Returns whether the file was written.
    pub(super) async fn finish(mut self) -> bool {
        self.write_out(self.unwritten.len());
        self.disk = None;
        self.writer.await.unwrap_or(false)
    }
}

/// The header is brought up to date after every run, so the file can be played while it grows, or after a crash.
async fn write(path: &Path, rate: SampleRate, mut runs: mpsc::Receiver<Vec<[i16; 2]>>) -> hound::Result<()> {
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: rate.hz(),
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let path = path.to_owned();
    let mut file = off_thread(move || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        hound::WavWriter::create(path, spec)
    })
    .await?;
    let mut bytes = 0;
    while let Some(run) = runs.recv().await {
        // A WAV file counts its length in 32 bits: 18 hours at 16 kHz.
        bytes += run.len() as u64 * 4;
        if bytes > u64::from(u32::MAX) - 1_024 {
            break;
        }
        file = off_thread(move || {
            run.iter().flatten().try_for_each(|&sample| file.write_sample(sample))?;
            file.flush().map(|()| file)
        })
        .await?;
    }
    off_thread(move || file.finalize()).await
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> hound::Result<T> + Send + 'static) -> hound::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
}

#[cfg(test)]
mod tests {
    use antiphon_audio::{Frame, Progress};

    use super::*;

    #[tokio::test]
    async fn each_side_is_on_its_own_track_at_its_own_time_and_what_was_cut_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let (path, rate, began) = (folder.path().join("call.wav"), SampleRate::NARROW, Instant::now());
        let mut recorder = Recorder::start(path.clone(), rate, rate, began);
        recorder.on_queued(ClipId(1), &[2_000; 16_000]);
        for n in 0..400 {
            let frame = Frame::split(rate, &[if n < 50 { 1_000 } else { 0 }; 160]).next().unwrap();
            let at = began + FRAME * n;
            recorder.on_heard(&Heard {
                frame,
                ends_at: at + FRAME,
                arrived: at + FRAME,
                sequence: None,
                concealed: false,
            });
            let progress = (250..300).contains(&n).then(|| Progress {
                clip: ClipId(1),
                played: FRAME * (n - 249),
                finished: false,
                level: 2_000,
            });
            recorder.on_sent(Sent { at, sequence: 0, late: Duration::ZERO, progress });
        }
        assert!(recorder.finish().await);
        let samples: Vec<i16> = hound::WavReader::open(path).unwrap().into_samples().map(Result::unwrap).collect();
        let sounding =
            |track: usize| samples.chunks(2).enumerate().filter(move |(_, pair)| pair[track] != 0).map(|(n, _)| n);
        assert_eq!(samples.len(), 2 * 64_000);
        assert!(sounding(CALLER).eq(0..8_000) && sounding(AGENT).eq(40_000..48_000));
    }
}
