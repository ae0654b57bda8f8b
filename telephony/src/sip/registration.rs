//! Keeps in touch with a trunk: REGISTER and its refreshes (RFC 3261 §10), keep-alives, and backing off.

use std::sync::Arc;
use std::time::Duration;

use rsipstack::sip::headers::make_header;
use rsipstack::sip::prelude::{HeadersExt, ToTypedHeader};
use rsipstack::sip::{Method, Response, Transport, Uri};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::address::{escape, socket_address};
use super::dialog::OWN_USER;
use super::dns::Hop;
use super::flow::Flow;
use super::listener::SipNotice;
use super::request::{Draft, Sequence, Unanswered, exchange, random_id};
use super::stack::Stack;
use super::trunk_link::{TOKEN_PARAMETER, TrunkLink, Way};

/// How long a server has to answer, and how long when another is still to be tried.
const PATIENCE: Duration = Duration::from_secs(8);
pub(super) const PATIENCE_WITH_A_SPARE: Duration = Duration::from_secs(4);
/// A flow that lasted this long was sound, so its loss is mended at once.
const SETTLED: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// How often a trunk that is not registered with is looked up again.
const LOOK_AGAIN: Duration = Duration::from_secs(300);

struct Failure {
    cause: String,
    /// The server turned the account down. Carriers ban an address that keeps trying.
    refused: bool,
    retry_after: Option<Duration>,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, refused: false, retry_after: None }
    }
}

/// The wait after `failures` in a row: it doubles, and is drawn from its upper half (RFC 5626 §4.5).
fn back_off(failures: u32, refused: bool) -> Duration {
    let (first, longest) = if refused { (30, 600) } else { (1, 30) };
    let most = Duration::from_secs(u64::min(first << failures.saturating_sub(1).min(16), longest));
    most.mul_f64(0.5 + fastrand::f64() / 2.0)
}

fn number_in(response: &Response, header: &str) -> Option<u32> {
    response.header_value(header)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Runs until the listener closes or leaves its trunks, and then takes the registration back.
pub(super) async fn keep(stack: Arc<Stack>, index: usize) {
    let link = &stack.trunks[index];
    let (call_id, sequence, expires) = (random_id(), Sequence::default(), link.trunk.expires);
    let mut registration = Registration { stack: &stack, link, call_id, sequence, expires, bound: None };
    stack.closing.run_until_cancelled(stack.leaving.run_until_cancelled(registration.run())).await;
    registration.leave().await;
    stack.closing.run_until_cancelled(registration.stay_in_touch()).await;
}

struct Registration<'a> {
    stack: &'a Arc<Stack>,
    link: &'a TrunkLink,
    call_id: String,
    sequence: Sequence,
    expires: u32,
    /// The contact that the registrar holds.
    bound: Option<String>,
}

impl Registration<'_> {
    async fn run(&mut self) {
        let mut failures = 0;
        loop {
            let failure = match self.reach().await {
                Ok((flow, renew_in)) => {
                    self.report(if self.link.trunk.registers() { "registered" } else { "reachable" }, None);
                    let since = Instant::now();
                    let lost = self.watch(&flow, since + renew_in).await.err();
                    let Some(lost) = lost.filter(|_| since.elapsed() < SETTLED) else {
                        failures = 0;
                        continue;
                    };
                    format!("{}: {lost}", flow.peer).into()
                }
                Err(failure) => failure,
            };
            failures += 1;
            let Failure { cause, refused, retry_after } = failure;
            self.report("failed", Some(cause));
            sleep(back_off(failures, refused).max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))).await;
        }
    }

    fn report(&self, state: &'static str, cause: Option<String>) {
        let mut status = self.link.status.lock();
        if (status.state, &status.cause) != (state, &cause) {
            (status.state, status.cause) = (state, cause);
            self.stack.notify(SipNotice::Trunk(status.clone()));
        }
    }

    /// Tries each of the trunk's servers. Gives the flow to the one that accepts us, and when to do this again.
    async fn reach(&mut self) -> Result<(Flow, Duration), Failure> {
        let mut hops = match self.stack.dns.hops(&self.link.trunk.first_hop()).await {
            Ok(hops) => hops,
            // A fault in DNS need not take a working trunk down.
            Err(cause) => vec![self.link.way.lock().clone().ok_or(cause)?.hop],
        };
        self.link.prefer(&mut hops);
        let mut first_failure = None;
        for (index, hop) in hops.iter().enumerate() {
            let patience = if index + 1 < hops.len() { PATIENCE_WITH_A_SPARE } else { PATIENCE };
            match self.try_hop(hop, patience).await {
                Ok(reached) => return Ok(reached),
                Err(failure) if failure.refused => return Err(failure),
                Err(failure) => _ = first_failure.get_or_insert(failure),
            }
        }
        Err(first_failure.unwrap_or_else(|| "it has no address".to_owned().into()))
    }

    async fn try_hop(&mut self, hop: &Hop, patience: Duration) -> Result<(Flow, Duration), Failure> {
        let flow = self.stack.open(hop).await?;
        let renew_in = if self.link.trunk.registers() {
            self.register(&flow, patience).await? / 2
        } else {
            if self.link.trunk.keep_alive.is_some() {
                *self.link.probed.lock() = Some(flow.clone());
                self.ping(&flow, patience).await.map_err(|cause| format!("{}: {cause}", flow.peer))?;
            }
            LOOK_AGAIN
        };
        *self.link.way.lock() = Some(Way { hop: hop.clone(), flow: flow.clone() });
        Ok((flow, renew_in))
    }

    /// Gives the time that was granted.
    async fn register(&mut self, flow: &Flow, patience: Duration) -> Result<Duration, Failure> {
        let (mut lengthened, mut moved) = (false, false);
        loop {
            let contact = self.contact(flow);
            let mut draft = self.draft(Method::Register, &self.call_id).with("Contact", format!("<{contact}>"));
            if let Some(stale) = self.bound.as_ref().filter(|bound| **bound != contact) {
                draft = draft.with("Contact", format!("<{stale}>;expires=0"));
            }
            let sent = self.send(flow, draft.with("Expires", self.expires.to_string()), patience).await;
            let response = sent.map_err(|cause| format!("{}: {cause}", flow.peer))?;
            match (response.status_code.code(), number_in(&response, "Min-Expires")) {
                (200..300, _) => {
                    let granted = self.granted(&response, &contact);
                    self.bound = Some(contact);
                    if !std::mem::replace(&mut moved, true) && self.learn_address(flow, &response) {
                        continue;
                    }
                    return granted.ok_or_else(|| format!("{} kept the registration for no time", flow.peer).into());
                }
                (423, Some(least)) if !lengthened => (self.expires, lengthened) = (least, true),
                _ => return Err(self.refusal(flow, &response)),
            }
        }
    }

    fn refusal(&self, flow: &Flow, response: &Response) -> Failure {
        let (code, variable) = (response.status_code.code(), self.link.trunk.password_variable());
        let advice = match code {
            401 | 403 | 407 => format!("; check the user, and the password in {variable}"),
            _ => String::new(),
        };
        Failure {
            cause: format!("{} answered {}{advice}", flow.peer, response.status_code),
            refused: !matches!(code, 408 | 480 | 500..600),
            retry_after: number_in(response, "Retry-After").map(|seconds| Duration::from_secs(seconds.into())),
        }
    }

    fn contact(&self, flow: &Flow) -> String {
        let user = self.link.trunk.user().map_or(OWN_USER.into(), |user| escape(user));
        format!("{};{TOKEN_PARAMETER}={}", self.stack.contact(flow, &user, false), self.link.token)
    }

    /// RFC 3261 §10.2.4: the time on our own contact, else the `Expires` header, else what we asked for.
    fn granted(&self, response: &Response, contact: &str) -> Option<Duration> {
        let address = contact.parse::<Uri>().ok().map(|uri| uri.host_with_port);
        let listed = response.typed_contact_headers().unwrap_or_default().into_iter().filter_map(|listed| {
            let likeness = (self.link.is_named_in(&listed.uri), Some(&listed.uri.host_with_port) == address.as_ref());
            Some((likeness, listed.expires()?))
        });
        let ours = listed.filter(|(likeness, _)| *likeness != (false, false)).max().map(|(_, seconds)| seconds);
        let seconds = ours.or_else(|| number_in(response, "Expires")).unwrap_or(self.expires).min(self.expires);
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }

    /// Behind a NAT, the registrar's `Via` tells us where we can be reached (RFC 3581). Says whether that is news.
    fn learn_address(&self, flow: &Flow, response: &Response) -> bool {
        // A public address with a forwarded port needs no guess, but a connection's own port is never forwarded.
        let is_told = self.stack.config.public_address.is_some() && flow.transport == Transport::Udp;
        let seen = response.top_via_header().and_then(|via| via.typed()).ok().and_then(|via| {
            let sent_by = socket_address(via.sent_by(), flow.transport)?;
            let ip = via.received().and_then(Result::ok).unwrap_or(sent_by.ip());
            Some((ip, via.rport().flatten().unwrap_or(sent_by.port())).into())
        });
        let news = seen.filter(|seen| !is_told && *seen != self.stack.signalling_address(flow));
        news.inspect(|seen| *self.link.seen_as.lock() = Some((flow.clone(), *seen))).is_some()
    }

    /// Sends keep-alives until `renewal`, or until the flow is lost.
    async fn watch(&self, flow: &Flow, renewal: Instant) -> Result<(), Unanswered> {
        let pinging = async {
            let Some(interval) = self.link.trunk.keep_alive else { return std::future::pending().await };
            loop {
                sleep(interval).await;
                match self.ping(flow, PATIENCE).await {
                    Ok(response) if self.link.trunk.registers() && self.learn_address(flow, &response) => return Ok(()),
                    // Some registrars ignore OPTIONS. A REGISTER settles whether this one is there.
                    Err(_) if self.link.trunk.registers() && !flow.is_closed() => return Ok(()),
                    outcome => _ = outcome?,
                }
            }
        };
        tokio::select! {
            () = sleep_until(renewal) => Ok(()),
            () = flow.closed() => Err(Unanswered::Closed),
            outcome = pinging => outcome,
        }
    }

    /// Any response shows that the server is there, and holds a NAT open.
    async fn ping(&self, flow: &Flow, patience: Duration) -> Result<Response, Unanswered> {
        let draft = self.draft(Method::Options, &random_id());
        let outcome = timeout(patience, exchange(self.stack, flow, &draft, (1, &Sequence::after(1)), None)).await;
        outcome.unwrap_or_else(|_| {
            if !self.link.trunk.registers() {
                flow.close();
            }
            Err(Unanswered::TimedOut)
        })
    }

    fn draft(&self, method: Method, call_id: &str) -> Draft {
        let trunk = &self.link.trunk;
        let (server, user) = (trunk.server(), trunk.user().map_or(OWN_USER.into(), |user| escape(user)));
        let account = format!("<sip:{user}@{}>", server.host_with_port);
        let to = if method == Method::Register { account.clone() } else { format!("<sip:{}>", server.host_with_port) };
        let route = trunk.route_to(&server).map(|route| make_header("Route", route));
        let draft = Draft::new(method, server, route.into_iter().collect());
        draft.with("From", format!("{account};tag={}", random_id())).with("To", to).with("Call-ID", call_id)
    }

    async fn send(&self, flow: &Flow, draft: Draft, patience: Duration) -> Result<Response, Unanswered> {
        let (login, sequence) = (self.link.trunk.login(), (self.sequence.next(), &self.sequence));
        timeout(patience, exchange(self.stack, flow, &draft, sequence, login.as_ref())).await.unwrap_or_else(|_| {
            flow.close();
            Err(Unanswered::TimedOut)
        })
    }

    /// Calls that outlast the registration still need the NAT held open.
    async fn stay_in_touch(&self) {
        let way = self.link.way.lock().clone();
        let (Some(way), Some(interval)) = (way, self.link.trunk.keep_alive) else { return };
        while !way.flow.is_closed() {
            sleep(interval).await;
            let _ = self.ping(&way.flow, PATIENCE).await;
        }
    }

    async fn leave(&self) {
        let way = self.link.way.lock().clone();
        if let (Some(contact), Some(way)) = (&self.bound, way) {
            let draft = self.draft(Method::Register, &self.call_id).with("Contact", format!("<{contact}>"));
            let _ = self.send(&way.flow, draft.with("Expires", "0"), PATIENCE_WITH_A_SPARE).await;
            if !self.stack.closing.is_cancelled() {
                self.report("unregistered", None);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_a_limit_and_are_longer_after_a_refusal() {
        let cases =
            [(1, false, 1), (3, false, 4), (u32::MAX, false, 30), (1, true, 30), (2, true, 60), (99, true, 600)];
        for (failures, refused, seconds) in cases {
            let most = Duration::from_secs(seconds);
            assert!((0..100).all(|_| (most / 2..=most).contains(&back_off(failures, refused))), "{failures}");
        }
    }
}
