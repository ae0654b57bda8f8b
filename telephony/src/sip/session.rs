//! Changing and refreshing the session of a call that has been answered, by re-INVITE or UPDATE.

use std::time::{Duration, Instant};

use antiphon_audio::EndCause;
use rsipstack::sip::{Method, Request, Response};

use super::established::Established;
use super::media_leg::MediaLeg;
use super::reply::{ALLOW, Reply};
use super::request::{Unanswered, status_of};
use super::screen::offer_in;

/// RFC 3261 §14.1: offers that crossed are made again after a random wait, in milliseconds.
const AFTER_GLARE: std::ops::Range<u64> = 100..2000;

impl Established {
    pub fn renegotiate(&mut self, request: &Request, leg: &mut MediaLeg) -> Reply {
        let sdp = match offer_in(request, |body| self.sdp.read_offer(body)) {
            Err(refusal) => return refusal,
            Ok(None) if request.method == Method::Update => return self.acceptance(request),
            // RFC 3261 §14.2: one offer at a time.
            Ok(_) if self.offering => return Reply::new(491),
            Ok(None) => {
                self.offering = true;
                self.sdp.offer(Some(leg.remote()))
            }
            Ok(Some(offer)) => {
                let answer = self.sdp.answer(&offer);
                leg.update(&self.sdp, offer);
                answer
            }
        };
        self.acceptance(request).with_sdp(sdp)
    }

    /// Follows the answer to an offer of ours.
    pub fn take_answer(&mut self, body: &[u8], leg: &mut MediaLeg) -> Result<(), EndCause> {
        // Some phones refresh a session with no SDP either way.
        if !body.is_empty() {
            let answer = self.sdp.read_answer(body).map_err(|_| EndCause::TransportFailed)?;
            leg.update(&self.sdp, answer);
        }
        Ok(())
    }

    /// RFC 4028 §7.4: by UPDATE where the far end has it, since that needs no offer.
    pub fn refresh(&mut self, leg: &MediaLeg) {
        let draft = if self.dialog.allows_update {
            self.dialog.draft(Method::Update)
        } else if std::mem::replace(&mut self.offering, true) {
            return self.timer.retry_at(Instant::now() + Duration::from_millis(fastrand::u64(AFTER_GLARE)));
        } else {
            self.dialog.draft(Method::Invite).with("Allow", ALLOW).with_sdp(self.sdp.offer(Some(leg.remote())))
        };
        let (method, (_, outcome)) = (draft.method, self.dialog.send(self.timer.ask(draft)));
        self.refreshes.spawn(async move { (method, outcome.await) });
    }

    pub fn refreshed(
        &mut self,
        method: Method,
        outcome: &Result<Response, Unanswered>,
        leg: &mut MediaLeg,
    ) -> Result<(), EndCause> {
        let now = Instant::now();
        self.offering &= method != Method::Invite;
        match (status_of(outcome), outcome) {
            (200..300, Ok(response)) => {
                self.timer.granted(now, response);
                self.dialog.follow(response);
                leg.saw_signalling();
                if method == Method::Invite {
                    self.take_answer(&response.body, leg)?;
                }
            }
            // RFC 4028 §10.
            (408 | 481, _) => return Err(EndCause::MediaTimeout),
            (405 | 501, _) if method == Method::Update => {
                self.dialog.allows_update = false;
                self.timer.retry_at(now);
            }
            (422, Ok(response)) if self.timer.lengthen(response) => self.timer.retry_at(now),
            (491, _) => self.timer.retry_at(now + Duration::from_millis(fastrand::u64(AFTER_GLARE))),
            _ => self.timer.retry_later(now),
        }
        Ok(())
    }
}
