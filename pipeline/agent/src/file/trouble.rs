//! `[idle]` and `[fallback]`: what the agent says and does when a call goes wrong.

use std::time::Duration;

use super::{HOUR, SECOND, number, spoken};
use crate::error::Result;
use crate::field::Field;
use crate::script::Target;
use crate::section::Section;

/// What happens when the caller says nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Idle {
    /// The silence that brings the prompt.
    pub after: Duration,
    /// Asks whether the caller is there.
    pub prompt: String,
    /// Said before hanging up on a caller who stays silent.
    pub goodbye: String,
}

/// What is said when there is no answer to give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fallback {
    /// A stage failed.
    pub apology: String,
    /// The caller spoke, and no words came of it.
    pub not_heard: String,
    /// Said before hanging up after repeated failures.
    pub give_up: String,
    /// The URI to which the call is transferred instead.
    pub transfer: Option<String>,
    /// Said before that transfer.
    pub hand_over: String,
    /// Other sound keeps stopping the agent.
    pub noisy: String,
    /// The URI that gets the agent's calls while it cannot take them.
    pub number: Option<String>,
}

impl Idle {
    pub(super) fn read(top: &Section<'_>) -> Result<Self> {
        let section = top.section("idle", &["after", "prompt", "goodbye"])?;
        Ok(Self {
            after: section.read("after", |field| field.duration(SECOND..=HOUR * 24))?.unwrap_or(SECOND * 10),
            prompt: spoken_or(&section, "prompt", "Are you still there?")?,
            goodbye: spoken_or(&section, "goodbye", "I can't hear you, so I'll hang up now. Goodbye.")?,
        })
    }
}

impl Fallback {
    pub(super) fn read(top: &Section<'_>, transfers: &[Target]) -> Result<Self> {
        let section =
            top.section("fallback", &["apology", "not_heard", "give_up", "noisy", "transfer", "hand_over", "number"])?;
        let targets: Vec<_> = transfers.iter().map(|target| (target.name.as_str(), target)).collect();
        let target = |field: &Field<'_>| match &*targets {
            [] => Err(field.error("must name an entry of [transfers], and there are none")),
            targets => field.choice(targets).map(|target| target.uris().next().map(String::from)),
        };
        Ok(Self {
            transfer: section.read("transfer", target)?.flatten(),
            number: section.read("number", number_or_uri)?.flatten(),
            hand_over: spoken_or(&section, "hand_over", "Sorry, I can't help right now. I'll put you through.")?,
            apology: spoken_or(&section, "apology", "Sorry, something went wrong. Could you say that again?")?,
            not_heard: spoken_or(&section, "not_heard", "Sorry, I didn't catch that. Could you say it again?")?,
            noisy: spoken_or(&section, "noisy", "It's hard to hear you over the noise. You can also use your keypad.")?,
            give_up: spoken_or(&section, "give_up", "Sorry, I can't help right now. Please call back later. Goodbye.")?,
        })
    }
}

fn number_or_uri(field: &Field<'_>) -> Result<Option<String>> {
    match field.optional_text()? {
        Some(text) if !text.contains(':') => Ok(Some(format!("tel:{}", number(field)?))),
        _ => crate::script::target(field),
    }
}

fn spoken_or(section: &Section<'_>, key: &str, default: &str) -> Result<String> {
    Ok(section.read(key, spoken)?.unwrap_or_else(|| default.into()))
}
