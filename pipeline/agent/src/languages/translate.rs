//! Makes the table of an agent in one language, and finds what that language lacks.

use std::collections::BTreeSet;

use antiphon_core::speech::Language;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::error::{AgentFileError, Result, nearest};
use crate::field::Field;
use crate::section::Section;
use crate::source::{Source, merge};

/// The keys of a translation that say nothing of the language in which the rest is written.
pub(super) const SETTINGS: [&str; 7] = ["keys", "requests", "offer", "switched", "stt", "tts", "pronounce"];
/// Those that stand for no key of the agent.
const OWN_KEYS: [&str; 6] = ["keys", "requests", "offer", "switched", "texts", "values"];
const AGENT_KEYS: [&str; 11] = [
    "greeting",
    "prompt",
    "acknowledgements",
    "unrelated",
    "vars",
    "pronounce",
    "stt",
    "tts",
    "idle",
    "fallback",
    "phrases",
];
/// What a translation may give for each entry of these tables.
const ENTRY_KEYS: [(&str, &[&str]); 3] = [
    ("rules", &["keywords", "examples", "suggest", "say"]),
    ("flows", &["examples", "cues", "suggest", "recheck", "description"]),
    ("answers", &["examples", "say"]),
];
/// Lists of what callers say. They are given anew in each language, not item by item.
const HEARD: [&str; 4] = ["examples", "keywords", "cues", "unrelated"];
const LONGEST_QUOTE: usize = 300;

type Entry<'a> = (Spanned<DeString<'a>>, Spanned<DeValue<'a>>);

/// Refuses translations that would change what the agent does.
pub(super) fn check(top: &Section<'_>) -> Result<()> {
    let known = [&OWN_KEYS[..], &AGENT_KEYS, &ENTRY_KEYS.map(|(table, _)| table)].concat();
    for (_, translation) in top.section("translations", &Language::ALL.map(Language::tag))?.fields() {
        let translation = translation.section()?.only(&known)?;
        for (_, text) in translation.read("texts", Field::section)?.iter().flat_map(Section::fields) {
            if !text.value.is_str() {
                return Err(text.error("must be text; write \"The text as it is written.\" = \"Its translation.\""));
            }
        }
        for (table, keys) in ENTRY_KEYS {
            let entries = top.read(table, Field::section)?;
            let names: Vec<_> = entries.iter().flat_map(Section::fields).map(|(name, _)| name).collect();
            for (name, entry) in translation.read(table, Field::section)?.iter().flat_map(Section::fields) {
                entry.section()?.only(keys)?;
                if !names.contains(&name) {
                    let advice = nearest(name, &names).map_or("remove it".into(), |it| format!("did you mean `{it}`?"));
                    return Err(entry.error(format_args!("translates nothing in [{table}]; {advice}")));
                }
            }
        }
    }
    Ok(())
}

pub(super) struct Translator<'t, 'a> {
    source: &'a Source<'a>,
    table: &'t DeTable<'a>,
    language: Language,
    /// The texts are written in another language.
    translates: bool,
    translation: Option<&'t DeTable<'a>>,
    gaps: Vec<AgentFileError>,
    /// A text that stands in several places is one gap.
    reported: BTreeSet<String>,
}

impl<'t, 'a> Translator<'t, 'a> {
    pub fn new(source: &'a Source<'a>, table: &'t DeTable<'a>, language: Language, translates: bool) -> Self {
        let translation = merge::table(table, "translations").and_then(|all| merge::table(all, language.tag()));
        Self { source, table, language, translates, translation, gaps: Vec::new(), reported: BTreeSet::new() }
    }

    /// The table, and the gaps. In a gap the text stays as it is written.
    pub fn translate(mut self) -> Result<(DeTable<'a>, Vec<AgentFileError>)> {
        let mut given = self.translation.cloned().unwrap_or_default();
        OWN_KEYS.iter().for_each(|key| merge::remove(&mut given, key));
        let inherited = self.inner(self.table, Some(&given), "");
        let translated = merge::laid_over(given, inherited, "");
        let built_in = self.source.built_in_texts(self.language)?;
        Ok((merge::laid_over(translated, built_in, ""), self.gaps))
    }

    /// Translates all of `table` that has not been `given` anew.
    fn inner(&mut self, table: &DeTable<'a>, given: Option<&DeTable<'a>>, within: &str) -> DeTable<'a> {
        let mut translated = DeTable::new();
        for (key, value) in table {
            let name: &str = key.get_ref();
            let path = if within.is_empty() { name.to_owned() } else { format!("{within}.{name}") };
            let anew = given.and_then(|given| merge::get(given, name));
            let (key, value) = match (value.get_ref(), anew) {
                // What is said in a transfer is said to the staff.
                _ if path == "translations" || path == "transfers" => (key.clone(), value.clone()),
                (DeValue::Table(inner), Some(DeValue::Table(anew))) => {
                    (key.clone(), Spanned::new(value.span(), DeValue::Table(self.inner(inner, Some(anew), &path))))
                }
                // It is about to be overridden, and keeps its place until then.
                (_, Some(_)) if name != "unrelated" => (key.clone(), value.clone()),
                (_, Some(_)) => continue,
                // A respelling is for one language's voice.
                (DeValue::String(_), None) if self.translates && within == "pronounce" => continue,
                (DeValue::Table(texts), None)
                    if within == "pronounce"
                        && merge::is_by_language(texts)
                        && !texts.contains_key(self.language.tag()) =>
                {
                    continue;
                }
                _ => self.entry(key, value, &path),
            };
            translated.insert(key, value);
        }
        translated
    }

    fn entry(&mut self, key: &Spanned<DeString<'a>>, value: &Spanned<DeValue<'a>>, path: &str) -> Entry<'a> {
        let (name, offset): (&str, _) = (key.get_ref(), key.span().start);
        let mut value = value;
        if let DeValue::Table(texts) = value.get_ref()
            && let Some(first) = texts.values().next().filter(|_| merge::is_by_language(texts))
        {
            match texts.get(self.language.tag()) {
                Some(own) => return (key.clone(), own.clone()),
                None if self.translates => value = first,
                None => {
                    self.gap(offset, path, format!("add {} = \"...\" beside the other", self.language.tag()));
                    return (key.clone(), first.clone());
                }
            }
        }
        let code = self.language.tag();
        match value.get_ref() {
            DeValue::Table(_) | DeValue::Array(_) if self.translates && name == "options" => {
                self.look_up_options(value.get_ref(), offset, path);
            }
            DeValue::Table(_) | DeValue::Array(_) if !HEARD.contains(&name) => {
                return (key.clone(), self.item(value, path));
            }
            DeValue::Array(items) if items.is_empty() => {}
            _ if !self.translates => {}
            heard if HEARD.contains(&name) && self.is_spoken(heard, offset) => {
                let table = format!("translations.{code}.{path}");
                self.gap(offset, path, format!("add `{name}` under [{}]", &table[..table.len() - name.len() - 1]));
            }
            _ => {
                // Errors in the translation must name its own line.
                if let Some(text) = self.text(value, offset, path) {
                    return (Spanned::new(text.span(), key.get_ref().clone()), text);
                }
            }
        }
        (key.clone(), value.clone())
    }

    fn item(&mut self, value: &Spanned<DeValue<'a>>, path: &str) -> Spanned<DeValue<'a>> {
        let translated = match value.get_ref() {
            DeValue::Table(texts) if merge::is_by_language(texts) => {
                return self.entry(&Spanned::new(value.span(), "".into()), value, path).1;
            }
            DeValue::Table(table) => DeValue::Table(self.inner(table, None, path)),
            DeValue::Array(items) => DeValue::Array(items.iter().map(|item| self.item(item, path)).collect()),
            _ => return self.text(value, value.span().start, path).unwrap_or_else(|| value.clone()),
        };
        Spanned::new(value.span(), translated)
    }

    /// The entry of `texts` for a spoken text, a prompt or one of `vars`.
    fn text(&mut self, value: &Spanned<DeValue<'a>>, offset: usize, path: &str) -> Option<Spanned<DeValue<'a>>> {
        let written = value.get_ref().as_str().filter(|_| self.translates)?.trim();
        let is_spoken = self.source.is_spoken(offset) || self.is_spoken_var(path, written);
        if !is_spoken && path != "prompt" && !path.starts_with("vars.") {
            return None;
        }
        let found = self.translation.and_then(|own| merge::table(own, "texts")?.get(written)).cloned();
        let outside_values = written.split("{{").map(|part| part.split_once("}}").map_or(part, |(_, text)| text));
        let has_words = outside_values.flat_map(str::chars).any(char::is_alphabetic);
        let is_needed = is_spoken && has_words && !path.ends_with(".allow");
        if found.is_none() && is_needed && self.reported.insert(written.into()) {
            let quoted: String = written.chars().take(LONGEST_QUOTE).collect();
            let code = self.language.tag();
            self.gap(offset, path, format!("add {quoted:?} = \"...\" under [translations.{code}.texts]"));
        }
        found
    }

    /// Whether a translated text has one of `vars` in it that is prose. Names and numbers need no translation.
    fn is_spoken_var(&self, path: &str, value: &str) -> bool {
        let is_plain_word = |word: &str| word.chars().all(char::is_lowercase);
        let is_prose = value.contains(' ') && value.split_whitespace().any(is_plain_word);
        let texts = self.translation.and_then(|own| merge::table(own, "texts")).into_iter().flat_map(DeTable::values);
        let mut texts = texts.filter_map(|text| text.get_ref().as_str());
        path.starts_with("vars.") && is_prose && texts.any(|text| text.contains(&["{{", path, "}}"].concat()))
    }

    /// An option keeps its name, which branches and tools go by. `values` says how it is spoken.
    fn look_up_options(&mut self, options: &DeValue<'a>, offset: usize, path: &str) {
        let names: Vec<&str> = match options {
            DeValue::Table(table) => table.keys().map(|key| &**key.get_ref()).collect(),
            DeValue::Array(items) => items.iter().filter_map(|item| item.get_ref().as_str()).collect(),
            _ => Vec::new(),
        };
        let values = self.translation.and_then(|own| merge::table(own, "values"));
        for name in names.into_iter().filter(|name| !values.is_some_and(|values| values.contains_key(*name))) {
            self.gap(
                offset,
                path,
                format!("add {name:?} = \"...\" under [translations.{}.values]", self.language.tag()),
            );
        }
    }

    fn is_spoken(&self, list: &DeValue<'_>, offset: usize) -> bool {
        let first = list.as_array().and_then(|items| items.first());
        self.source.is_spoken(first.map_or(offset, |item| item.span().start))
    }

    fn gap(&mut self, offset: usize, path: &str, remedy: String) {
        self.gaps.push(self.source.error(offset, format!("`{path}` has no {}; {remedy}", self.language.name())));
    }
}
