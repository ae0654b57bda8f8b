//! Who may call: by address and by password. It does no I/O, is told the time, and keeps nothing for a challenge.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use ipnet::IpNet;
use ring::hmac;
use rsipstack::sip::Request;
use rsipstack::sip::headers::auth::AuthQop;
use rsipstack::sip::prelude::HeadersExt;
use subtle::ConstantTimeEq;

use super::config::Login;
use super::digest::Digest;
use super::reply::Reply;

const REALM: &str = "antiphon";
/// How long a nonce is good for, and how long wrong passwords are remembered.
const WINDOW: Duration = Duration::from_secs(60);
/// After this many wrong passwords in a window, an address is refused whatever it says until the window ends.
const MOST_GUESSES: u32 = 20;
/// Addresses and proofs that are remembered. With that many wrong addresses, more are not counted.
const MEMORY: usize = 20_000;

pub(super) enum Verdict {
    Admit,
    Challenge(Reply),
    Forbid(&'static str),
}

pub(super) struct Gate {
    allowed: Vec<IpNet>,
    logins: Vec<Login>,
    key: hmac::Key,
    began: Instant,
    /// Each proof that was accepted, with its INVITE's branch, so that it opens no second call.
    spent: HashMap<String, (Instant, String)>,
    guesses: HashMap<IpAddr, (Instant, u32)>,
}

/// Bytes that cannot be guessed, in hexadecimal.
pub(super) fn secret() -> String {
    let random = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    hexadecimal(&random.expect("the system has a source of randomness").expose())
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn same(ours: &str, theirs: &str) -> bool {
    ours.as_bytes().ct_eq(theirs.as_bytes()).into()
}

impl Gate {
    pub fn new(now: Instant, allowed: Vec<IpNet>, logins: Vec<Login>) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret().as_bytes());
        Self { allowed, logins, key, began: now, spent: HashMap::new(), guesses: HashMap::new() }
    }

    pub fn judge(&mut self, now: Instant, invite: &Request, source: IpAddr) -> Verdict {
        let may_try = match &self.allowed[..] {
            [] => source.is_loopback() || !self.logins.is_empty(),
            networks => networks.iter().any(|network| network.contains(&source)),
        };
        if !may_try {
            Verdict::Forbid("its address is not allowed")
        } else if self.logins.is_empty() {
            Verdict::Admit
        } else {
            self.authenticate(now, invite, source)
        }
    }

    fn authenticate(&mut self, now: Instant, invite: &Request, source: IpAddr) -> Verdict {
        let ours = |digest: &Digest| digest.get("realm") == Some(REALM);
        let Some(given) = Digest::all_in(&invite.headers, "Authorization").find(ours) else {
            return self.challenge(now, source, "");
        };
        // The nonce shows that the source is real, so that nobody can spend another's guesses.
        if !self.is_fresh(now, given.get("nonce").unwrap_or_default(), source) {
            return self.challenge(now, source, ", stale=true");
        }
        self.guesses.retain(|_, (since, _)| now < *since + WINDOW);
        if self.guesses.get(&source).is_some_and(|(_, count)| *count >= MOST_GUESSES) {
            return Verdict::Forbid("it has tried too many wrong passwords");
        }
        let qop = match (given.get("qop"), given.get("nc").and_then(|count| count.parse().ok())) {
            (None, _) => None,
            (Some(_), Some(nc)) => Some(AuthQop::Auth { cnonce: given.get("cnonce").unwrap_or_default().into(), nc }),
            // rsipstack counts in decimal, so from its tenth use a nonce is replaced.
            (Some(_), None) => return self.challenge(now, source, ", stale=true"),
        };
        let claimed = given.get("response").unwrap_or_default().to_ascii_lowercase();
        let mut logins = self.logins.iter().filter(|login| given.get("username") == Some(&login.user));
        let proof = |login| given.proof(login, invite.method, given.get("uri")?, qop.as_ref());
        if !logins.any(|login| proof(login).is_some_and(|proof| same(&proof, &claimed))) {
            if self.guesses.len() < MEMORY {
                self.guesses.entry(source).or_insert((now, 0)).1 += 1;
            }
            return Verdict::Forbid("its user or password is wrong");
        }
        self.spent.retain(|_, (at, _)| now <= *at + WINDOW);
        if self.spent.len() >= MEMORY {
            return Verdict::Challenge(Reply::busy());
        }
        let branch = format!("{:?} {:?}", invite.header_value("Call-ID"), invite.transaction_id().ok());
        if self.spent.entry(claimed).or_insert((now, branch.clone())).1 == branch {
            Verdict::Admit
        } else {
            self.challenge(now, source, ", stale=true")
        }
    }

    fn challenge(&self, now: Instant, source: IpAddr, more: &str) -> Verdict {
        let nonce = self.nonce((now - self.began).as_micros() as u64, source);
        let challenge = format!("Digest realm=\"{REALM}\", nonce=\"{nonce}\", algorithm=MD5, qop=\"auth\"{more}");
        Verdict::Challenge(Reply::new(401).with("WWW-Authenticate", challenge))
    }

    fn nonce(&self, issued: u64, source: IpAddr) -> String {
        let seal = hmac::sign(&self.key, format!("{issued} {source}").as_bytes());
        format!("{issued}.{}", hexadecimal(&seal.as_ref()[..16]))
    }

    fn is_fresh(&self, now: Instant, nonce: &str, source: IpAddr) -> bool {
        nonce.split('.').next().and_then(|issued| issued.parse().ok()).is_some_and(|issued| {
            same(&self.nonce(issued, source), nonce) && now - self.began < Duration::from_micros(issued) + WINDOW
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::digest::Challenges;
    use super::*;

    const HERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));
    const THERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 2));

    fn invite() -> Request {
        Request::try_from("INVITE sip:a@b SIP/2.0\r\nVia: SIP/2.0/UDP b;branch=z9hG4bK1\r\nCall-ID: 1\r\n\r\n").unwrap()
    }

    /// An INVITE from `HERE` that answers the gate's challenge.
    fn signed(gate: &mut Gate, now: Instant, login: &str) -> Request {
        let Verdict::Challenge(reply) = gate.judge(now, &invite(), HERE) else { panic!("there was no challenge") };
        let (mut challenges, mut invite) = (Challenges::default(), invite());
        assert!(challenges.take(&reply.to(&invite)));
        invite.headers.extend(challenges.answers(Some(&login.parse().unwrap()), invite.method, "sip:a@b"));
        invite
    }

    #[test]
    fn with_no_rules_only_loopback_may_call() {
        let now = Instant::now();
        let mut gate = Gate::new(now, vec![], vec![]);
        assert!(matches!(gate.judge(now, &invite(), [127, 0, 0, 1].into()), Verdict::Admit));
        assert!(matches!(gate.judge(now, &invite(), HERE), Verdict::Forbid(_)));
    }

    #[test]
    fn a_nonce_is_good_for_one_address_and_one_minute() {
        let now = Instant::now();
        let mut gate = Gate::new(now, vec![], vec!["ann:right".parse().unwrap()]);
        let invite = signed(&mut gate, now, "ann:right");
        assert!(matches!(gate.judge(now, &invite, THERE), Verdict::Challenge(_)));
        assert!(matches!(gate.judge(now + WINDOW / 2, &invite, HERE), Verdict::Admit));
        assert!(matches!(gate.judge(now + WINDOW, &invite, HERE), Verdict::Challenge(_)));
    }

    #[test]
    fn guessing_shuts_an_address_out_until_the_window_ends() {
        let now = Instant::now();
        let mut gate = Gate::new(now, vec![], vec!["ann:right".parse().unwrap()]);
        for login in ["ann:wrong"; MOST_GUESSES as usize].into_iter().chain(["ann:right"]) {
            let invite = signed(&mut gate, now, login);
            assert!(matches!(gate.judge(now, &invite, HERE), Verdict::Forbid(_)));
        }
        let invite = signed(&mut gate, now + WINDOW, "ann:right");
        assert!(matches!(gate.judge(now + WINDOW, &invite, HERE), Verdict::Admit));
    }
}
