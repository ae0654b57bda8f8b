//! `languages`, `[translations]` and `[pronounce]`.
//!
//! The file is read once for each language, with that language's texts in the place of the written ones. Every reading
//! has the same rules, flows and steps, so a call's place in one is its place in all.

mod providers;
mod translate;

use std::collections::BTreeMap;
use std::sync::Arc;

use antiphon_core::speech::{Diction, Language};
use toml::de::DeTable;

use crate::error::{AgentFileError, Result, shown};
use crate::field::Field;
use crate::file::{AgentFile, spoken};
use crate::section::Section;
use crate::source::{Source, merge};
use translate::Translator;

const MAX_RESPELLINGS: usize = 1_000;
const MAX_WORDS_RESPELLED: usize = 4;

/// The language of one reading of an agent's file.
#[derive(Clone, Debug, Default)]
pub struct Speaking {
    /// The language, and `[pronounce]`.
    pub diction: Diction,
    /// The keys that switch to it.
    pub keys: Option<String>,
    /// Words that switch to it, besides the built-in ones.
    pub requests: Vec<String>,
    /// Said in it after another language's greeting.
    pub offer: Option<String>,
    /// Said when a caller has asked for it.
    pub switched: String,
    /// For a step's option or a tool's value: how it is said, then other words for it.
    pub values: Arc<BTreeMap<String, Vec<String>>>,
}

impl AgentFile {
    /// Its language.
    pub fn language(&self) -> Language {
        self.speaking.diction.language
    }

    /// The agent in each of its languages, first the one in which calls begin.
    pub fn in_each_language(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.translations)
    }
}

/// An entry of `languages`.
#[derive(Clone)]
struct Listed {
    language: Language,
    /// With its region, if it has one.
    tag: String,
}

/// Reads the agent in each of its languages.
pub(crate) fn read(
    source: &Source<'_>,
    table: &DeTable<'_>,
    read: fn(Section<'_>) -> Result<AgentFile>,
) -> Result<AgentFile> {
    let top = Section::top(source, table);
    let Some(listed) = top.read("languages", listed)? else {
        if let Some(field) = top.get("translations") {
            return Err(field.error("needs `languages`; add languages = [\"en\", \"es\"] above the first [table]"));
        }
        let mut file = read(Section::top(source, table))?;
        file.speaking.diction = Diction::new(Language::English, respellings(&top)?);
        return Ok(file);
    };
    translate::check(&top)?;
    let written_in = written_in(&listed, table);
    // This reading also notes which texts are spoken.
    let as_written = Translator::new(source, table, written_in, false).translate()?.0;
    let original = read(Section::top(source, &as_written))?;
    let (mut files, mut gaps) = (Vec::new(), Vec::new());
    for Listed { language, tag } in listed {
        let is_translated = language != written_in;
        let (translated, missing) = Translator::new(source, table, language, is_translated).translate()?;
        let own = Section::top(source, &translated);
        let speaking = speaking(&own, language, &files)?;
        let mut file = if is_translated { read(own)? } else { original.clone() };
        providers::adapt(&mut file, &original, language, &tag, is_translated)
            .map_err(|cause| top.get("translations").map_or_else(|| top.error(cause), |field| field.error(cause)))?;
        files.push(AgentFile { speaking, ..file });
        gaps.extend(missing);
    }
    gaps.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let first = files.remove(0);
    Ok(AgentFile { translations: files, gaps, ..first })
}

fn listed(field: &Field<'_>) -> Result<Vec<Listed>> {
    let mut listed: Vec<Listed> = Vec::new();
    for item in field.items(8)? {
        let tag = item.filled_text()?.replace('_', "-");
        let is_plain = tag.len() <= 16 && tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let language = Language::of_tag(&tag).filter(|_| is_plain).ok_or_else(|| {
            item.error(format_args!(
                "cannot hold {}; the languages are \"en\" and \"es\", as in \"es-MX\"",
                shown(&tag)
            ))
        })?;
        if listed.iter().any(|earlier| earlier.language == language) {
            return Err(item.error(format_args!("names {} twice", language.name())));
        }
        listed.push(Listed { language, tag });
    }
    if listed.is_empty() { Err(field.error("is empty; write it like [\"en\", \"es\"]")) } else { Ok(listed) }
}

/// The language of the texts that name none: the first that needs no translation.
fn written_in(listed: &[Listed], table: &DeTable<'_>) -> Language {
    let translation = |language: Language| merge::table(merge::table(table, "translations")?, language.tag());
    let has_words = |language| {
        let keys = translation(language).into_iter().flat_map(DeTable::keys);
        keys.map(|key| &**key.get_ref()).any(|key| !translate::SETTINGS.contains(&key))
    };
    let mut all = listed.iter().map(|listed| listed.language).chain(Language::ALL);
    all.find(|&language| !has_words(language)).unwrap_or(listed[0].language)
}

fn speaking(top: &Section<'_>, language: Language, earlier: &[AgentFile]) -> Result<Speaking> {
    let translations = top.read("translations", Field::section)?;
    let own = translations.map(|all| all.read(language.tag(), Field::section)).transpose()?.flatten();
    let get = |key| own.as_ref().and_then(|own| own.get(key));
    let words = |field: &Field<'_>| field.items(200)?.iter().map(spoken).collect::<Result<Vec<_>>>();
    let mut values = BTreeMap::new();
    for (value, field) in get("values").as_ref().map(Field::section).transpose()?.iter().flat_map(Section::fields) {
        let words = Some(words(&field)?).filter(|words| !words.is_empty());
        values.insert(value.to_owned(), words.ok_or_else(|| field.error("is empty"))?);
    }
    let switched = match language {
        Language::English => "Okay, we'll go on in English.",
        Language::Spanish => "De acuerdo, seguimos en español.",
    };
    Ok(Speaking {
        diction: Diction::new(language, respellings(top)?),
        keys: get("keys").map(|field| keys(&field, top, earlier)).transpose()?,
        requests: get("requests").as_ref().map(words).transpose()?.unwrap_or_default(),
        offer: get("offer").as_ref().map(spoken).transpose()?,
        switched: get("switched").as_ref().map(spoken).transpose()?.unwrap_or_else(|| switched.into()),
        values: values.into(),
    })
}

fn keys(field: &Field<'_>, top: &Section<'_>, earlier: &[AgentFile]) -> Result<String> {
    let keys = field.scalar()?;
    if !matches!(keys.len(), 1..=8) || !keys.chars().all(|key| key.is_ascii_digit() || key == '*') {
        return Err(field.error("must be up to 8 of the keys 0 to 9 and *; write it like \"9\""));
    }
    let taken =
        |by: &str| -> AgentFileError { field.error(format_args!("is \"{keys}\", which {by} has; choose another")) };
    for table in ["rules", "flows"] {
        for (_, entry) in top.read(table, Field::section)?.iter().flat_map(Section::fields) {
            if entry.section()?.read("keys", Field::scalar)?.as_ref() == Some(&keys) {
                return Err(taken(&format!("`{}`", entry.name)));
            }
        }
    }
    match earlier.iter().find(|file| file.speaking.keys.as_ref() == Some(&keys)) {
        Some(other) => Err(taken(other.language().name())),
        None => Ok(keys),
    }
}

fn respellings(top: &Section<'_>) -> Result<Vec<(String, String)>> {
    let mut respellings = Vec::new();
    for (written, field) in top.read("pronounce", Field::section)?.iter().flat_map(Section::fields) {
        let words = written.split_whitespace();
        if !(1..=MAX_WORDS_RESPELLED).contains(&words.clone().count())
            || !words.clone().all(|word| word.contains(char::is_alphanumeric))
        {
            return Err(field.error(format_args!("must be a name of 1 to {MAX_WORDS_RESPELLED} words")));
        }
        if field.value.is_table() {
            return Err(field.error("must be text; a name with a dot needs quotes, as in \"St. John\" = \"sinjin\""));
        }
        if respellings.len() == MAX_RESPELLINGS {
            return Err(field.error(format_args!("is one too many; [pronounce] may have {MAX_RESPELLINGS} entries")));
        }
        respellings.push((written.to_owned(), spoken(&field)?));
    }
    Ok(respellings)
}
