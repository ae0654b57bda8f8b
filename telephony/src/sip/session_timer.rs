//! Session timers (RFC 4028). We ask for none, and keep any that the far end or a proxy asks for.
//! It does no I/O and is told the time.

use std::time::{Duration, Instant};

use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Request, Response};

use super::reply::{Reply, SUPPORTED};
use super::request::Draft;

/// A shorter interval is refused. The RFC lets nobody ask for under 90 s, but test equipment does.
const SHORTEST_SECONDS: u32 = 4;
const STANDARD_MINIMUM: &str = "90";
/// §10: the side that does not refresh hangs up this long before the end, or a third of the interval if that is less.
const MARGIN: Duration = Duration::from_secs(32);

/// A `Session-Expires` header.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    seconds: u32,
    /// Whether the refresher is the sender of the request. `None` leaves it to the other side.
    by_sender: Option<bool>,
}

fn seconds_in(value: &str) -> Option<u32> {
    value.split(';').next()?.trim().parse().ok()
}

fn supports_timers(request: &Request) -> bool {
    ["Supported", "Require"].iter().any(|name| request.header_contains_token(name, SUPPORTED))
}

impl Terms {
    fn of(message: &impl HeadersExt) -> Option<Self> {
        let value = message.header_value("Session-Expires")?.to_ascii_lowercase().replace([' ', '\t'], "");
        let refresher = value.split(';').find_map(|param| param.strip_prefix("refresher="));
        Some(Self { seconds: seconds_in(&value)?, by_sender: refresher.map(|side| side == "uac") })
    }

    /// Refuses terms that cannot be kept.
    pub fn check(request: &Request) -> Result<(), Reply> {
        match (request.header_value("Session-Expires"), Self::of(request)) {
            (Some(_), None) => Err(Reply::new(400).because("Session-Expires is not a number of seconds")),
            (_, Some(terms)) if terms.seconds < SHORTEST_SECONDS => {
                Err(Reply::new(422).with("Min-SE", STANDARD_MINIMUM))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Due {
    Refresh,
    Expiry,
}

#[derive(Default)]
pub(super) struct SessionTimer {
    running: Option<Running>,
    /// The largest `Min-SE` that has been named to us.
    minimum: Option<u32>,
}

struct Running {
    seconds: u32,
    we_refresh: bool,
    /// `None` while a refresh is on its way.
    refresh: Option<Instant>,
    expiry: Instant,
}

impl SessionTimer {
    fn start(&mut self, now: Instant, seconds: u32, we_refresh: bool) {
        let interval = Duration::from_secs(seconds.into());
        let expiry = now + if we_refresh { interval } else { interval - MARGIN.min(interval / 3) };
        self.running = Some(Running { seconds, we_refresh, refresh: we_refresh.then(|| now + interval / 2), expiry });
    }

    /// The interval, if it is we who refresh.
    fn ours(&self) -> Option<u32> {
        self.running.as_ref().filter(|running| running.we_refresh).map(|running| running.seconds)
    }

    /// Starts again for an INVITE or UPDATE that we accept, and puts the terms in its 200 (§9).
    pub fn accept(&mut self, now: Instant, request: &Request, reply: Reply) -> Reply {
        self.minimum = self.minimum.max(request.header_value("Min-SE").as_deref().and_then(seconds_in));
        let supported = supports_timers(request);
        let (seconds, we_refresh) = match (Terms::of(request), self.ours()) {
            (Some(terms), ours) => (terms.seconds, !(supported && terms.by_sender.unwrap_or(ours.is_none()))),
            (None, Some(seconds)) => (seconds, true),
            (None, None) => {
                self.running = None;
                return reply;
            }
        };
        self.start(now, seconds, we_refresh);
        let reply =
            reply.with("Session-Expires", format!("{seconds};refresher={}", if we_refresh { "uas" } else { "uac" }));
        if supported { reply.with("Require", SUPPORTED) } else { reply }
    }

    /// Adds the headers of an INVITE or UPDATE of ours.
    pub fn ask(&self, draft: Draft) -> Draft {
        let terms = self.ours().max(self.minimum).map(|seconds| format!("{seconds};refresher=uac"));
        let headers = [("Session-Expires", terms), ("Min-SE", self.minimum.map(|seconds| seconds.to_string()))];
        let given = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        given.fold(draft.with("Supported", SUPPORTED), |draft, (name, value)| draft.with(name, value))
    }

    /// Starts again for the 2xx to it. §7.2: if that names no terms, the ones we asked for hold.
    pub fn granted(&mut self, now: Instant, response: &Response) {
        match (Terms::of(response), self.ours().max(self.minimum)) {
            (Some(terms), _) => self.start(now, terms.seconds.max(SHORTEST_SECONDS), terms.by_sender.unwrap_or(true)),
            (None, Some(seconds)) => self.start(now, seconds.max(SHORTEST_SECONDS), true),
            (None, None) => {}
        }
    }

    /// Takes note of a 422. Says whether it names a minimum that we have not yet tried.
    pub fn lengthen(&mut self, response: &Response) -> bool {
        let named = response.header_value("Min-SE").as_deref().and_then(seconds_in);
        let is_longer = named > self.minimum;
        self.minimum = self.minimum.max(named);
        is_longer
    }

    pub fn retry_at(&mut self, when: Instant) {
        self.running.iter_mut().filter(|running| running.we_refresh).for_each(|running| running.refresh = Some(when));
    }

    /// After a refusal, which leaves time for three more tries.
    pub fn retry_later(&mut self, now: Instant) {
        if let Some(seconds) = self.ours() {
            self.retry_at(now + Duration::from_secs(seconds.into()) / 8);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.running.as_ref().map(|running| running.refresh.map_or(running.expiry, |due| due.min(running.expiry)))
    }

    pub fn poll(&mut self, now: Instant) -> Option<Due> {
        let running = self.running.as_mut()?;
        if now >= running.expiry {
            return Some(Due::Expiry);
        }
        running.refresh.take_if(|due| now >= *due).map(|_| Due::Refresh)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The 200's `Session-Expires`, and each second in the first hour at which something falls due.
    fn follow(headers: &str, answers_refreshes: bool) -> (Option<String>, Vec<(u64, Due)>) {
        let invite = Request::try_from(format!("INVITE sip:a@b SIP/2.0\r\n{headers}\r\n\r\n")).unwrap();
        let (start, mut timer, mut due) = (Instant::now(), SessionTimer::default(), Vec::new());
        let terms = timer.accept(start, &invite, Reply::new(200)).to(&invite).header_value("Session-Expires");
        while let Some(now) = timer.deadline().filter(|now| *now < start + Duration::from_secs(3600)) {
            due.push(((now - start).as_secs(), timer.poll(now).unwrap()));
            match due.last() {
                Some((_, Due::Expiry)) => break,
                _ if answers_refreshes => timer.granted(now, &Reply::new(200).to(&invite)),
                _ => {}
            }
        }
        (terms, due)
    }

    #[test]
    fn a_caller_that_can_refresh_is_left_to_and_is_hung_up_on_just_before_the_end() {
        let (terms, due) = follow("Supported: timer\r\nSession-Expires: 1800", true);
        assert_eq!((terms.as_deref(), due), (Some("1800;refresher=uac"), vec![(1768, Due::Expiry)]));
        assert_eq!(follow("k: timer\r\nx: 90 ; Refresher = UAC", true).1, [(60, Due::Expiry)]);
    }

    #[test]
    fn we_refresh_at_half_time_when_asked_or_when_only_a_proxy_wants_it() {
        for headers in ["Supported: timer\r\nSession-Expires: 1800;refresher=uas", "Session-Expires: 1800"] {
            let (terms, due) = follow(headers, true);
            assert_eq!(terms.as_deref(), Some("1800;refresher=uas"));
            assert_eq!(due, [900, 1800, 2700].map(|second| (second, Due::Refresh)));
            assert_eq!(follow(headers, false).1, [(900, Due::Refresh), (1800, Due::Expiry)]);
        }
    }

    #[test]
    fn there_is_no_timer_unless_one_is_asked_for() {
        assert_eq!(follow("Supported: timer", true), (None, vec![]));
    }
}
