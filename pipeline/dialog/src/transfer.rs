//! A transfer target, as it stands for one call at one time.

use std::time::Duration;

use antiphon_agent::Template;
use antiphon_agent::script::{Target, TransferMethod, is_sendable};

use crate::values::{Values, one_line};
use crate::{Responder, State};

const MAX_HEADER_CHARACTERS: usize = 512;
const MAX_KEYS: usize = 64;
const MAX_DIGITS: usize = 32;

/// Where a call is to go, and how. Nothing in it holds a control character.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfer {
    /// The target's name in the agent file.
    pub name: String,
    /// Its SIP or `tel:` URI at this hour.
    pub uri: String,
    /// How the call gets there.
    pub method: TransferMethod,
    /// The number that the person sees.
    pub caller_id: Option<String>,
    /// SIP headers, by name.
    pub headers: Vec<(String, String)>,
    /// Sent once the call is answered.
    pub keys: Option<String>,
    /// Said to the person before the caller is put through.
    pub announce: Option<String>,
    /// The person must press this to take the call.
    pub accept_key: Option<char>,
    /// How long it may ring.
    pub ring: Option<Duration>,
    /// The trunk that carries a bridged call.
    pub trunk: Option<String>,
}

impl Transfer {
    /// `None` if nobody is there at this hour.
    pub(crate) fn to(target: &Target, values: Values<'_>) -> Option<Self> {
        let header = |(name, template): &(String, Template)| {
            let value: String = one_line(&values.written(template)).chars().take(MAX_HEADER_CHARACTERS).collect();
            (!value.is_empty()).then(|| (name.clone(), value))
        };
        let announce = target.announce.as_ref().map(|words| one_line(&values.spoken(words)));
        Some(Self {
            name: target.name.clone(),
            uri: target.uri(values.scene.period())?.into(),
            method: target.method,
            caller_id: target.caller_id.as_ref().and_then(|number| as_number(&values.written(number))),
            headers: target.headers.iter().filter_map(header).collect(),
            keys: target.keys.as_ref().and_then(|keys| as_keys(&values.written(keys))),
            announce: announce.filter(|words| !words.is_empty()),
            accept_key: target.accept_key,
            ring: target.ring,
            trunk: target.trunk.clone(),
        })
    }
}

impl Responder {
    /// The transfer to the target of this name, or to the one that has this URI now. `None` if the file has no such
    /// target, or nobody is there at this hour.
    pub fn transfer_to(&self, name_or_uri: &str, state: &State) -> Option<Transfer> {
        let (targets, scene) = (&self.file.script.transfers, self.scene(state));
        let named = targets.iter().find(|target| target.name == name_or_uri);
        let target = named.or_else(|| targets.iter().find(|target| target.uri(scene.period()) == Some(name_or_uri)))?;
        Transfer::to(target, scene.values(state))
    }

    /// The transfer for a call that the agent cannot go on with.
    pub fn rescue(&self, state: &State) -> Option<Transfer> {
        self.transfer_to(self.file.script.rescue.as_ref().filter(|_| !state.caller.came_back)?, state)
    }
}

/// The text less the marks that numbers are written with, if it is a number. "anonymous" is none.
pub(crate) fn as_number(text: &str) -> Option<String> {
    let number = text.replace(['-', '.', '(', ')', ' '], "");
    let digits = number.strip_prefix('+').unwrap_or(&number);
    (matches!(digits.len(), 1..=MAX_DIGITS) && digits.bytes().all(|digit| digit.is_ascii_digit())).then_some(number)
}

/// The same, if it can be sent as keys.
pub(crate) fn as_keys(text: &str) -> Option<String> {
    let keys = text.replace(['+', '-', '.', '(', ')', ' '], "");
    (matches!(keys.len(), 1..=MAX_KEYS) && keys.chars().all(is_sendable)).then_some(keys)
}
