//! The server's side of a test: a listener, and ways to use a line.

use antiphon_audio::{ClipId, Ending, Heard, Line, LineEvent};
use antiphon_phone::{PCMU, Phone, header, is_tone, soon, tone};
use antiphon_telephony::{IncomingCall, Media, SipConfig, SipListener, SipNotice};
use tokio::sync::mpsc;

pub struct Server {
    pub media: Media,
    pub listener: SipListener,
    pub notices: mpsc::Receiver<SipNotice>,
}

impl Server {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    /// On a free loopback port, with whatever `change` sets.
    pub async fn with(change: impl FnOnce(&mut SipConfig)) -> Self {
        let (media, mut config) = (Media::start(), SipConfig::new(([127, 0, 0, 1], 0).into()));
        change(&mut config);
        let mut listener = SipListener::open(config, &media).await.unwrap();
        Self { notices: listener.take_notices().unwrap(), listener, media }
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

    /// A call whose INVITE names a proxy in Record-Route: the phone, the proxy and the line.
    pub async fn call_through_proxy(&mut self) -> (Phone, Phone, Line) {
        let (mut phone, proxy) = (self.phone().await, self.phone().await);
        let route = format!("<sip:{};lr>", proxy.address);
        phone.request_but("INVITE", &phone.sdp(PCMU), "Max-F", &format!("Record-Route: {route}\r\nMax-F")).await;
        let line = self.accept().await.answer().await.unwrap();
        assert_eq!(header(&phone.expect(200).await, "Record-Route"), route);
        phone.ack("").await;
        (phone, proxy, line)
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

pub fn play_tone(line: &Line, clip: u32, frames: u32) {
    line.playout.play(ClipId(clip), &tone(line.playout.rate().hz(), frames));
    line.playout.finish(ClipId(clip));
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
