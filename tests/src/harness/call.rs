//! A caller on a SIP phone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::FRAME;
use antiphon_phone::{PCMU, Phone, header, sdp, status};
use serde_json::Value;

use super::handset::{Handset, Heard};
use super::sound::is_audible;
use super::{Api, PATIENCE, Sound};

/// The packets of silence after which the agent has stopped talking.
const QUIET: usize = 20;
/// With no packet for this long, the server may have hung up.
const DEAD_AIR: Duration = Duration::from_secs(1);

/// An answered call. It sends PCMU in real time, silence included, and keeps all that it hears.
pub struct Call {
    /// Its signalling.
    pub phone: Phone,
    api: Api,
    handset: Arc<Handset>,
    /// When the caller last finished speaking or pressing keys, and that packet's sequence number.
    last_said: (Instant, u16),
    /// The turns that have been waited for.
    turns: usize,
}

impl Call {
    pub(super) async fn place(mut phone: Phone, headers: &[(&str, &str)], api: Api) -> Self {
        let ((handset, socket), began) = (Handset::open(), Instant::now());
        let offer = sdp(socket.local_addr().expect("a bound port").port(), PCMU);
        let headers: String = headers.iter().flat_map(|&(name, value)| [name, ": ", value, "\r\n"]).collect();
        phone.request_but("INVITE", &offer, "Max-Forwards", &format!("{headers}Max-Forwards")).await;
        phone.expect(200).await;
        phone.ack("").await;
        handset.connect(socket, phone.media.expect("the answer names a port"));
        Self { phone, api, handset, last_said: (began, 0), turns: 0 }
    }

    /// Speaks 8 kHz samples, and returns when the last has left, with its packet's sequence number.
    pub async fn say(&mut self, samples: &[i16]) -> u16 {
        self.last_said = self.handset.say(samples).await.expect("the handset runs");
        self.last_said.1
    }

    /// Presses keys, by RFC 4733.
    pub async fn press(&mut self, keys: &str) {
        self.last_said = self.handset.press(keys).await.expect("the handset runs");
    }

    /// Speaks, and waits for the whole [`reply`](Self::reply).
    pub async fn exchange(&mut self, samples: &[i16]) -> Value {
        self.say(samples).await;
        self.reply().await
    }

    /// Waits until the agent has begun another turn (the greeting is one) and has finished talking, or has hung up.
    /// Gives the newest turn as the API has it.
    pub async fn reply(&mut self) -> Value {
        let over = |record: &Value| {
            let turns = record["turns"].as_array().expect("a list of turns");
            let finished = turns.len() > self.turns && turns[turns.len() - 1]["finished"] != false;
            finished && self.is_quiet() || !record["ended_at"].is_null()
        };
        self.first_sound().await;
        let record = self.until(over).await;
        let turns = record["turns"].as_array().expect("a list of turns");
        assert!(turns.len() > self.turns, "the call ended with no reply: {record:#}");
        self.turns = turns.len();
        turns[self.turns - 1].clone()
    }

    /// Waits for the first audible packet since the caller last finished. Gives how long after that it came, and its
    /// sequence number.
    pub async fn first_sound(&self) -> (Duration, u16) {
        let since = self.last_said.0;
        loop {
            let audible = |heard: &&Heard| heard.at > since && is_audible(&heard.samples);
            if let Some(heard) = self.handset.heard.lock().iter().find(audible) {
                return (heard.at - since, heard.sequence);
            }
            if since.elapsed() > PATIENCE {
                panic!("the agent never made a sound: {:#}", self.record().await);
            }
            tokio::time::sleep(FRAME).await;
        }
    }

    /// What has come since the caller last finished.
    pub fn heard(&self) -> Sound {
        let heard = self.handset.heard.lock();
        let since = heard.iter().filter(|heard| heard.at > self.last_said.0);
        Sound(since.flat_map(|heard| heard.samples.iter().copied()).collect())
    }

    /// All that has come in the call.
    pub fn all_heard(&self) -> Sound {
        Sound(self.handset.heard.lock().iter().flat_map(|heard| heard.samples.iter().copied()).collect())
    }

    /// The sequence number of each packet that has come.
    pub fn sequences(&self) -> Vec<u16> {
        self.handset.heard.lock().iter().map(|heard| heard.sequence).collect()
    }

    /// The call as the API has it now.
    pub async fn record(&self) -> Value {
        self.until(|_| true).await
    }

    /// The call as the API has it, once it meets `condition`.
    pub async fn until(&self, condition: impl FnMut(&Value) -> bool) -> Value {
        self.api.until(&format!("sip_call_id={}", self.phone.call_id), condition).await
    }

    /// Sends BYE, and gives the call's whole record. The agent may have hung up already.
    pub async fn hang_up(&mut self) -> Value {
        self.bye().await;
        self.ended().await
    }

    /// Only sends BYE, for a server that will exit at once.
    pub async fn bye(&mut self) {
        self.phone.request("BYE", "").await;
        let response = self.phone.response().await;
        assert!(matches!(status(&response), Some(200 | 481)), "{response}");
    }

    /// Waits for the agent's BYE, answers it, and gives the call's whole record.
    pub async fn hung_up(&mut self) -> Value {
        let bye = self.phone.expect_request("BYE").await;
        self.phone.respond(&bye, "200 OK").await;
        self.ended().await
    }

    /// Waits for a REFER, accepts it, and reports that the target answered with `outcome`, such as `200 OK` or
    /// `486 Busy Here`. Gives the target's URI.
    pub async fn transfer(&mut self, outcome: &str) -> String {
        let refer = self.phone.expect_request("REFER").await;
        self.phone.respond(&refer, "202 Accepted").await;
        for progress in ["100 Trying", outcome] {
            let response = self.phone.notify(&refer, progress).await;
            assert_eq!(status(&response), Some(200), "{response}");
        }
        self.last_said.0 = Instant::now();
        header(&refer, "Refer-To").trim_matches(['<', '>']).into()
    }

    async fn ended(&self) -> Value {
        self.until(|record| !record["ended_at"].is_null()).await
    }

    fn is_quiet(&self) -> bool {
        let heard = self.handset.heard.lock();
        heard.iter().rev().take(QUIET).all(|heard| !is_audible(&heard.samples))
            || heard.last().is_some_and(|heard| heard.at.elapsed() > DEAD_AIR)
    }
}
