//! WebRTC calls. A real browser makes them in the tests of `web-demo`.

mod browser;
mod media;
mod offers;

use antiphon_audio::Line;
use antiphon_phone::soon;
use antiphon_telephony::{Answered, Media, WebRtcListener, WebRtcSession};
use browser::{Browser, Offerer};
use rtc::shared::TransportProtocol;

struct Server {
    media: Media,
    listener: WebRtcListener,
}

impl Server {
    async fn start() -> Self {
        let media = Media::start();
        Self { listener: WebRtcListener::bind(([127, 0, 0, 1], 0).into(), None, &media).await.unwrap(), media }
    }

    async fn offerer(&self) -> Offerer {
        Offerer::new(self.listener.local_addr(), TransportProtocol::UDP).await
    }

    async fn connect(&self, offerer: Offerer) -> (Browser, Line, WebRtcSession) {
        let Answered { sdp, session, connected } = self.listener.answer(&offerer.offer).await.unwrap();
        (offerer.connect(sdp).await, soon(connected).await.unwrap(), session)
    }

    async fn call(&self, protocol: TransportProtocol) -> (Browser, Line, WebRtcSession) {
        self.connect(Offerer::new(self.listener.local_addr(), protocol).await).await
    }
}
