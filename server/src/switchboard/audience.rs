//! Who watches a call as it happens: the dashboards, and the caller if they are in a browser.

use antiphon_runtime::CallRecord;
use antiphon_telephony::WebRtcSession;

use crate::feed::{Event, Feed, Notice};

/// A longer call does not fit a data channel's message. Its browser has had each turn already.
const LONGEST_NOTICE: usize = 60_000;

pub(super) struct Audience<'a> {
    pub(super) feed: &'a Feed,
    pub(super) tenant: String,
    /// Tools' arguments and rows, and the values collected. A caller never gets them.
    pub(super) feed_has_details: bool,
    pub(super) browser: Option<WebRtcSession>,
}

impl Audience<'_> {
    pub(super) fn show(&self, event: &Event) {
        self.show_dashboards(event);
        if let Some(browser) = &self.browser {
            browser.notify(event.to_json_without_details());
        }
    }

    pub(super) fn show_end(&self, mut call: CallRecord) {
        self.show_dashboards(&Event::Ended { call: &call });
        if let Some(browser) = &self.browser {
            if (Event::Ended { call: &call }).to_json_without_details().len() > LONGEST_NOTICE {
                call.turns.clear();
            }
            browser.notify(Event::Ended { call: &call }.to_json_without_details());
        }
    }

    fn show_dashboards(&self, event: &Event) {
        Notice::post(self.feed, &self.tenant, event, self.feed_has_details);
    }
}
