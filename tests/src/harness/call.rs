//! A caller on a SIP phone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::FRAME;
use antiphon_phone::{PCMU, Phone, Rtp, eventually, header, sdp, status};
use serde_json::Value;

use super::handset::{Handset, Heard};
use super::sound::is_audible;
use super::{Api, PATIENCE, Sound};

/// The packets of silence after which the agent has stopped talking.
const QUIET: usize = 20;
/// With no packet for this long, the server may have hung up.
const DEAD_AIR: Duration = Duration::from_secs(1);
const REDIAL: Duration = Duration::from_millis(500);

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
    pub(super) async fn place(mut phone: Phone, headers: &[(&str, &str)], behind_nat: bool, api: Api) -> Self {
        let ((handset, socket), began) = (Handset::open(), Instant::now());
        let offer =
            if behind_nat { phone.sdp(PCMU) } else { sdp(socket.local_addr().expect("a bound port").port(), PCMU) };
        let offer = format!("{offer}a=rtcp:{}\r\n", phone.rtcp.local_addr().expect("a bound port").port());
        let headers: String = headers.iter().flat_map(|&(name, value)| [name, ": ", value, "\r\n"]).collect();
        loop {
            phone.request_but("INVITE", &offer, "Max-Forwards", &format!("{headers}Max-Forwards")).await;
            let response = phone.response().await;
            // On a loaded machine the server rightly sheds new calls for a while.
            if status(&response) != Some(503) || began.elapsed() > PATIENCE {
                assert_eq!(status(&response), Some(200), "{response}");
                break;
            }
            phone.request("ACK", "").await;
            tokio::time::sleep(REDIAL).await;
        }
        phone.ack("").await;
        handset.connect(socket, phone.media.expect("the answer names a port"));
        Self { phone, api, handset, last_said: (began, 0), turns: 0 }
    }

    /// From now on each of the caller's packets is given to `network`, which gives those that reach the server.
    pub fn send_through(&self, network: impl FnMut(Rtp) -> Vec<Rtp> + Send + 'static) {
        *self.handset.network.lock() = Some(Box::new(network));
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

    /// Waits until the agent has talked for this long since the caller last finished.
    pub async fn hears(&self, length: Duration) {
        eventually(|| self.heard().audible() >= length).await;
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

    /// Whether each packet that has come follows the one before, in sequence number and in timestamp.
    pub fn is_unbroken(&self) -> bool {
        let next = |heard: &Heard| (heard.sequence.wrapping_add(1), heard.timestamp.wrapping_add(160));
        self.handset.heard.lock().windows(2).all(|pair| next(&pair[0]) == (pair[1].sequence, pair[1].timestamp))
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
        self.last_said.0 = Instant::now();
        self.accept_transfer(&refer, outcome).await;
        header(&refer, "Refer-To").trim_matches(['<', '>']).into()
    }

    /// The same for a REFER that has come.
    pub async fn accept_transfer(&mut self, refer: &str, outcome: &str) {
        self.phone.respond(refer, "202 Accepted").await;
        for progress in ["100 Trying", outcome] {
            let response = self.phone.notify(refer, progress).await;
            assert_eq!(status(&response), Some(200), "{response}");
        }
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
