//! Reads SIP from the sockets, screens it and hands it to the transaction layer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rsipstack::sip::{Method, Request, SipMessage, Transport};
use tokio::net::UdpSocket;
use tokio::time::sleep;

use super::address::canonical;
use super::flow::Flow;
use super::gate::Verdict;
use super::listener::SipNotice;
use super::reply::Reply;
use super::screen::{Screened, screen, to_tag};
use super::stack::Stack;

/// Transactions are remembered for 32 s. Beyond this many, new calls get 503, and beyond twice as many all requests do.
const TRANSACTION_LIMIT: usize = 20_000;
/// A socket that keeps failing, as when file descriptors run out, must not spin.
pub(super) const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(20);

impl Stack {
    pub async fn read_udp(self: Arc<Self>, socket: Arc<UdpSocket>) {
        let mut buffer = vec![0; usize::from(u16::MAX)];
        loop {
            let Ok((length, source)) = socket.recv_from(&mut buffer).await else {
                sleep(PAUSE_AFTER_ERROR).await;
                continue;
            };
            // Phones keep their NAT open with blank lines or zeros.
            let start = buffer[..length].iter().position(|&byte| byte != 0 && !byte.is_ascii_whitespace());
            if let Some(start) = start {
                self.take(&buffer[start..length], &self.datagrams_to(canonical(source))).await;
            }
        }
    }

    pub async fn take(&self, bytes: &[u8], flow: &Flow) {
        let answer = match screen(bytes, flow.peer, flow.transport == Transport::Tls) {
            Screened::Pass(SipMessage::Request(request)) => match self.turn_away(&request, flow) {
                Some(reply) => Some((request, reply)),
                None => return self.pass(request.into(), flow).await,
            },
            Screened::Pass(response) => return self.pass(response, flow).await,
            Screened::Answer(request, reply) => {
                let reply = self.check_caller(&request, flow).or_else(|| self.fail_probe(&reply)).unwrap_or(reply);
                Some((request, reply))
            }
            Screened::Malformed(answer) => {
                self.media.tally().malformed_sip.add(1);
                answer
            }
        };
        if let Some((request, reply)) = answer {
            reply.send_statelessly(&request, &flow.connection, flow.destination()).await;
        }
    }

    async fn pass(&self, message: SipMessage, flow: &Flow) {
        let _ = self.endpoint.on_received_message(message, flow.connection.clone(), &flow.destination().into()).await;
    }

    fn turn_away(&self, request: &Request, flow: &Flow) -> Option<Reply> {
        self.check_caller(request, flow).or_else(|| {
            let stats = self.endpoint.get_stats();
            let limit = if to_tag(request).is_some() { 2 * TRANSACTION_LIMIT } else { TRANSACTION_LIMIT };
            let is_full = !matches!(request.method, Method::Ack | Method::Cancel)
                && stats.running_transactions + stats.finished_transactions >= limit;
            self.media.tally().over_limit.add(is_full.into());
            is_full.then(Reply::busy)
        })
    }

    /// RFC 3261 §11.2: OPTIONS, the one request that gets a 200 with no state kept, is answered as an INVITE would be.
    fn fail_probe(&self, reply: &Reply) -> Option<Reply> {
        let takes_calls = || !self.closing.is_cancelled() && self.takes_calls.get().is_none_or(|ask| ask());
        (reply.status == 200 && !takes_calls()).then(Reply::busy)
    }

    /// The challenge or the refusal for a new call from someone who has not shown that they may make it.
    fn check_caller(&self, request: &Request, flow: &Flow) -> Option<Reply> {
        let is_new_call = request.method == Method::Invite && to_tag(request).is_none();
        if !is_new_call || self.trunk_of(request, flow).is_some_and(|link| link.trunk.registers()) {
            return None;
        }
        match self.gate.lock().judge(Instant::now(), request, flow.peer.ip()) {
            Verdict::Admit => None,
            Verdict::Challenge(reply) => Some(reply),
            Verdict::Forbid(cause) => {
                self.notify(SipNotice::Stranger { source: flow.peer, cause });
                Some(Reply::new(403))
            }
        }
    }
}
