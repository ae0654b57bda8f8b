//! What has been agreed with each vendor: its prices and its first-byte time.

use std::path::Path;

use antiphon_runtime::{ProviderRecord, Used};
use jiff::SignedDuration;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const LONGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Stt,
    Llm,
    Tts,
}

impl Stage {
    fn is(self, name: &str) -> bool {
        ["stt", "llm", "tts"][self as usize] == name
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Terms {
    vendor: Vec<Vendor>,
    #[serde(skip)]
    stage_slas: Vec<(Stage, f64)>,
}

/// It applies to the providers that match whichever of its first four keys it has.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Vendor {
    stage: Option<Stage>,
    provider: Option<String>,
    model: Option<String>,
    host: Option<String>,
    #[serde(deserialize_with = "sla")]
    sla: Option<f64>,
    per_million_input_tokens: Option<Price>,
    per_million_cached_tokens: Option<Price>,
    per_million_output_tokens: Option<Price>,
    per_million_characters: Option<Price>,
    per_minute: Option<Price>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Price(f64);

impl TryFrom<f64> for Price {
    type Error = &'static str;

    fn try_from(price: f64) -> Result<Self, Self::Error> {
        (0.0..1e12).contains(&price).then_some(Self(price)).ok_or("a price must be a number from 0 up")
    }
}

impl Terms {
    pub(super) fn load(path: Option<&Path>, stage_slas: Vec<(Stage, f64)>) -> Result<Self, String> {
        let Some(path) = path else { return Ok(Self { stage_slas, ..Self::default() }) };
        let unreadable = |cause| format!("cannot read {}: {cause}", path.display());
        let file = std::fs::File::open(path).map_err(unreadable)?;
        let text = std::io::read_to_string(std::io::Read::take(file, LONGEST_FILE + 1)).map_err(unreadable)?;
        if text.len() as u64 > LONGEST_FILE {
            return Err(format!("{} is over 1 MiB", path.display()));
        }
        let text = text.trim_start_matches('\u{feff}');
        let terms: Self = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("{}:{}: {}", path.display(), before.matches('\n').count() + 1, error.message())
        })?;
        Ok(Self { stage_slas, ..terms })
    }

    /// In milliseconds. A flag wins over the file.
    pub(super) fn sla(&self, record: &ProviderRecord) -> f64 {
        let flagged = self.stage_slas.iter().rfind(|(stage, _)| stage.is(&record.stage)).map(|(_, sla)| *sla);
        flagged.or_else(|| self.first(record, |vendor| vendor.sla)).unwrap_or(record.ceiling_ms)
    }

    /// `None` if something that was used has no price. Embedded models are free unless the file says otherwise.
    pub(super) fn cost(&self, record: &ProviderRecord, used: &Used) -> Option<f64> {
        let price = |of: fn(&Vendor) -> Option<Price>| self.first(record, of).map(|price| price.0);
        let (input, million) = (price(|vendor| vendor.per_million_input_tokens), 1e6);
        let items = [
            (used.input_tokens.saturating_sub(used.cached_tokens) as f64 / million, input),
            (used.cached_tokens as f64 / million, price(|vendor| vendor.per_million_cached_tokens).or(input)),
            (used.output_tokens as f64 / million, price(|vendor| vendor.per_million_output_tokens)),
            (used.characters as f64 / million, price(|vendor| vendor.per_million_characters)),
            (used.audio_seconds / 60.0, price(|vendor| vendor.per_minute)),
        ];
        let is_free = |amount| amount == 0.0 || record.provider == "local";
        let cost = |(amount, price): (f64, Option<f64>)| Some(amount * price.or(is_free(amount).then_some(0.0))?);
        items.into_iter().map(cost).sum::<Option<f64>>().filter(|_| !self.vendor.is_empty())
    }

    fn first<T>(&self, record: &ProviderRecord, value: impl Fn(&Vendor) -> Option<T>) -> Option<T> {
        let applies = |vendor: &&Vendor| {
            vendor.stage.is_none_or(|stage| stage.is(&record.stage))
                && vendor.provider.as_ref().is_none_or(|provider| *provider == record.provider)
                && vendor.model.as_ref().is_none_or(|model| *model == record.model)
                && (vendor.host.is_none() || vendor.host == record.host)
        };
        self.vendor.iter().filter(applies).find_map(value)
    }
}

fn milliseconds(text: &str) -> Result<f64, &'static str> {
    let time = text.trim().parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    time.map(|time| time.as_millis_f64()).ok_or("write the SLA with its unit, such as 300ms")
}

fn sla<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    milliseconds(&String::deserialize(value)?).map(Some).map_err(D::Error::custom)
}

pub(super) fn stage_sla(text: &str) -> Result<(Stage, f64), &'static str> {
    let (stage, time) = match text.split_once('=') {
        Some(("stt", time)) => (Stage::Stt, time),
        Some(("llm" | "ttft", time)) => (Stage::Llm, time),
        Some(("tts", time)) => (Stage::Tts, time),
        _ => return Err("write stt=TIME, llm=TIME or tts=TIME, such as llm=300ms"),
    };
    Ok((stage, milliseconds(time)?))
}
