//! The server's side of a test: a listener, and ways to use a line.

use std::time::Duration;

use antiphon_audio::{ClipId, Ending, Heard, Line, LineEvent};
use antiphon_telephony::{IncomingCall, Media, SipListener};

use crate::phone::{PCMU, Phone};

/// Fails a test that would hang. It is no measure of speed.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it never happened")
}

pub async fn eventually(mut holds: impl FnMut() -> bool) {
    soon(async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

pub struct Server {
    pub media: Media,
    pub listener: SipListener,
}

impl Server {
    pub async fn start() -> Self {
        let media = Media::start();
        Self { listener: SipListener::bind(([127, 0, 0, 1], 0).into(), &media).await.unwrap(), media }
    }

    pub async fn phone(&self) -> Phone {
        Phone::udp(self.listener.local_addr()).await
    }

    pub async fn accept(&mut self) -> IncomingCall {
        soon(self.listener.accept()).await.unwrap()
    }

    /// Sets up a call with this offer, and gives the 200 too.
    pub async fn connect(&mut self, phone: &mut Phone, offer: &str) -> (Line, String) {
        phone.request("INVITE", offer).await;
        let line = self.accept().await.answer().await.unwrap();
        let answer = phone.expect(200).await;
        phone.ack("").await;
        (line, answer)
    }

    pub async fn call(&mut self) -> (Phone, Line) {
        let mut phone = self.phone().await;
        let offer = phone.sdp(PCMU);
        let (line, _) = self.connect(&mut phone, &offer).await;
        (phone, line)
    }
}

/// The next event that `pick` takes.
pub async fn next<T>(line: &mut Line, mut pick: impl FnMut(LineEvent) -> Option<T>) -> T {
    soon(async {
        loop {
            if let Some(picked) = pick(line.events.recv().await.expect("the line closed")) {
                return picked;
            }
        }
    })
    .await
}

/// The next frame that came in a packet.
pub async fn hear(line: &mut Line) -> Heard {
    next(line, |event| match event {
        LineEvent::Heard(heard) if heard.sequence.is_some() => Some(heard),
        _ => None,
    })
    .await
}

pub async fn next_key(line: &mut Line) -> char {
    next(line, |event| if let LineEvent::Key(key) = event { Some(key) } else { None }).await
}

pub async fn ending(line: &mut Line) -> Ending {
    soon(&mut line.ending).await.unwrap()
}

/// `frames` times 20 ms of 500 Hz.
pub fn tone(rate: u32, frames: u32) -> Vec<i16> {
    (0..rate / 50 * frames)
        .map(|n| ((n as f32 * 500.0 / rate as f32 * std::f32::consts::TAU).sin() * 8000.0) as i16)
        .collect()
}

pub fn play_tone(line: &Line, clip: u32, frames: u32) {
    line.playout.play(ClipId(clip), &tone(line.playout.rate().hz(), frames));
    line.playout.finish(ClipId(clip));
}

/// Whether 20 ms of samples are the tone, by their loudness and by how often they cross zero.
pub fn is_tone(samples: &[i16]) -> bool {
    let crossings = samples.windows(2).filter(|pair| (pair[0] < 0) != (pair[1] < 0)).count();
    (18..=22).contains(&crossings) && (5000..11_000).contains(samples.iter().max().unwrap())
}

/// Waits for the tone, and gives the rate at which it was heard.
pub async fn hear_tone(line: &mut Line) -> u32 {
    loop {
        let Heard { frame, .. } = hear(line).await;
        if is_tone(frame.samples()) {
            return frame.rate().hz();
        }
    }
}
