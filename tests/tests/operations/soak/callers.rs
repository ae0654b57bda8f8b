//! Callers who cost little, and the ways in which they leave.

use std::time::Duration;

use antiphon_audio::FRAME;
use antiphon_tests::harness::Server;
use antiphon_tests::harness::phone::{Link, PCMU, Phone, Rtp, mu_law, soon, status, to_mu_law};
use rtc::shared::TransportProtocol;

use super::browser::Offerer;

const SAMPLES: usize = 160;
/// The packets of silence after which the agent has stopped talking.
const QUIET: usize = 10;
/// On a loaded machine the server rightly sheds new calls for a while.
const REDIAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// BYE, after a whole turn.
    Goodbye,
    ByeInMidReply,
    /// CANCEL, on the heels of the INVITE.
    Cancel,
    NoAck,
    /// In the middle of a word, with no BYE and no answer to anything.
    Vanishes,
    /// The media stops, and the phone then says that it knows of no such call.
    Restarts,
    /// The TCP connection is reset while the reply plays.
    ConnectionCut,
    BrowserNeverConnects,
    BrowserVanishes,
}

pub const ABRUPT: [Ending; 8] = [
    Ending::NoAck,
    Ending::Vanishes,
    Ending::ConnectionCut,
    Ending::Restarts,
    Ending::BrowserNeverConnects,
    Ending::BrowserVanishes,
    Ending::Cancel,
    Ending::ByeInMidReply,
];

pub struct Caller<'a> {
    pub server: &'a Server,
    pub words: &'a [i16],
}

impl Caller<'_> {
    /// Gives back a phone to which the server may still be sending.
    pub async fn call(&self, ending: Ending) -> Option<Phone> {
        match ending {
            Ending::BrowserNeverConnects | Ending::BrowserVanishes => self.browse(ending).await,
            Ending::Cancel => self.cancel().await,
            _ => return self.converse(ending).await,
        }
        None
    }

    async fn converse(&self, ending: Ending) -> Option<Phone> {
        let mut phone = self.answered(ending == Ending::ConnectionCut).await;
        if ending == Ending::NoAck {
            return Some(phone);
        }
        phone.ack("").await;
        listen(&mut phone, Until::Silence).await;
        let said = if ending == Ending::Vanishes { &self.words[..self.words.len() / 2] } else { self.words };
        let mut ticks = tokio::time::interval(FRAME);
        for frame in said.chunks_exact(SAMPLES) {
            ticks.tick().await;
            phone.speak(0, &to_mu_law(frame), SAMPLES as u32).await;
        }
        if ending != Ending::Vanishes {
            listen(&mut phone, if ending == Ending::Goodbye { Until::Silence } else { Until::Sound }).await;
        }
        match ending {
            Ending::Goodbye | Ending::ByeInMidReply => hang_up(&mut phone).await,
            Ending::Restarts => drop(tokio::spawn(deny_the_call(phone))),
            Ending::ConnectionCut => return Some(cut(phone).await),
            _ => return Some(phone),
        }
        None
    }

    async fn answered(&self, over_tcp: bool) -> Phone {
        loop {
            let mut phone =
                if over_tcp { Phone::tcp(self.server.sip).await } else { Phone::udp(self.server.sip).await };
            phone.request("INVITE", &phone.sdp(PCMU)).await;
            match status(&phone.response().await) {
                Some(200) => return phone,
                refusal => assert_eq!(refusal, Some(503)),
            }
            phone.request("ACK", "").await;
            tokio::time::sleep(REDIAL).await;
        }
    }

    /// The answer may cross the CANCEL, and then the call needs a BYE (RFC 3261 §9.1).
    async fn cancel(&self) {
        let mut phone = Phone::udp(self.server.sip).await;
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        phone.request("CANCEL", "").await;
        let mut response = phone.response().await;
        while !response.contains("CSeq: 1 INVITE") {
            response = phone.response().await;
        }
        if status(&response) == Some(200) {
            phone.ack("").await;
            hang_up(&mut phone).await;
        } else {
            phone.request("ACK", "").await;
        }
    }

    async fn browse(&self, ending: Ending) {
        let (api, stdout) = (&self.server.api, self.server.stdout());
        let address = stdout.lines().find_map(|line| line.strip_prefix("RTC")?.trim().parse().ok()).unwrap();
        let offerer = Offerer::new(address, TransportProtocol::UDP).await;
        let answer = loop {
            // A connection that is kept open would count as the server's.
            let request = api.client.post(api.url("/whip/hosted")).header("connection", "close");
            let request = request.header("content-type", "application/sdp").body(offerer.offer.clone());
            let response = request.send().await.unwrap();
            if response.status() != 503 {
                break response.error_for_status().unwrap().text().await.unwrap();
            }
            tokio::time::sleep(REDIAL).await;
        };
        if ending == Ending::BrowserVanishes {
            offerer.connect(answer).await.payload().await;
        }
    }
}

#[derive(PartialEq)]
enum Until {
    Sound,
    /// Which follows sound.
    Silence,
}

/// Sends silence, and listens.
async fn listen(phone: &mut Phone, until: Until) {
    let (mut ticks, mut quiet_for, mut datagram) = (tokio::time::interval(FRAME), None, [0; 1500]);
    soon(async {
        while quiet_for.is_none_or(|packets| until == Until::Silence && packets < QUIET) {
            ticks.tick().await;
            phone.speak(0, &[0xFF; SAMPLES], SAMPLES as u32).await;
            while let Ok(length) = phone.rtp.try_recv(&mut datagram) {
                let is_loud = Rtp::parse(&datagram[..length]).payload.iter().any(|&code| mu_law(code).abs() > 1_000);
                quiet_for = if is_loud { Some(0) } else { quiet_for.map(|packets| packets + 1) };
            }
        }
    })
    .await;
}

async fn hang_up(phone: &mut Phone) {
    phone.request("BYE", "").await;
    phone.expect(200).await;
}

async fn deny_the_call(mut phone: Phone) {
    for method in ["OPTIONS", "BYE"] {
        let request = phone.expect_request(method).await;
        phone.respond(&request, "481 Call/Transaction Does Not Exist").await;
    }
}

/// Resets its connection, and leaves its media ports open.
async fn cut(mut phone: Phone) -> Phone {
    let unused = Link::Udp(antiphon_tests::harness::phone::socket().await);
    if let Link::Tcp(connection) = std::mem::replace(&mut phone.link, unused) {
        connection.set_zero_linger().unwrap();
    }
    phone
}
