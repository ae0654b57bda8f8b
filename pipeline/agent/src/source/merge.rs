//! Puts the tables of several files together. Each key keeps its offset, and so its file and line.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The one list to which every file adds.
const SHARED_LIST: &str = "unrelated";
/// What makes a tool the kind that it is.
const TOOL_KINDS: [&str; 2] = ["sql", "url"];

pub(crate) fn get<'t, 'a>(table: &'t DeTable<'a>, key: &str) -> Option<&'t DeValue<'a>> {
    table.get(key).map(Spanned::get_ref)
}

pub(crate) fn table<'t, 'a>(table: &'t DeTable<'a>, key: &str) -> Option<&'t DeTable<'a>> {
    get(table, key)?.as_table()
}

fn table_mut<'t, 'a>(table: &'t mut DeTable<'a>, key: &str) -> Option<&'t mut DeTable<'a>> {
    match table.get_mut(key)?.get_mut() {
        DeValue::Table(inner) => Some(inner),
        _ => None,
    }
}

pub(crate) fn remove(table: &mut DeTable<'_>, key: &str) {
    *table = std::mem::take(table).into_iter().filter(|(name, _)| name.get_ref() != key).collect();
}

/// Adds `by` to every offset.
pub(super) fn shifted(table: DeTable<'_>, by: usize) -> DeTable<'_> {
    fn shift<T>(old: Spanned<T>, by: usize, inside: impl FnOnce(T) -> T) -> Spanned<T> {
        Spanned::new(old.span().start + by..old.span().end + by, inside(old.into_inner()))
    }
    fn inside(value: DeValue<'_>, by: usize) -> DeValue<'_> {
        match value {
            DeValue::Table(table) => DeValue::Table(shifted(table, by)),
            DeValue::Array(items) => {
                DeValue::Array(items.into_iter().map(|item| shift(item, by, |item| inside(item, by))).collect())
            }
            other => other,
        }
    }
    table.into_iter().map(|(key, value)| (shift(key, by, |key| key), shift(value, by, |it| inside(it, by)))).collect()
}

/// Adds the keys of a file that is included beside `earlier` ones. An error gives a key that both set.
pub(super) fn beside<'a>(earlier: &mut DeTable<'a>, later: DeTable<'a>, within: &str) -> Result<(), (usize, String)> {
    for (key, value) in later {
        let name = if within.is_empty() { key.get_ref().to_string() } else { format!("{within}.{}", key.get_ref()) };
        let Some(old) = earlier.get_mut(&key) else {
            earlier.insert(key, value);
            continue;
        };
        match (old.get_mut(), value.into_inner()) {
            (DeValue::Table(old), DeValue::Table(new)) => beside(old, new, &name)?,
            (DeValue::Array(old), DeValue::Array(new)) if key.get_ref() == SHARED_LIST => {
                new.into_iter().for_each(|item| old.push(item));
            }
            _ if name == "version" => {}
            _ => return Err((key.span().start, name)),
        }
    }
    Ok(())
}

/// Lays a file's `own` keys over those that it includes.
pub(super) fn over<'a>(own: DeTable<'a>, mut included: DeTable<'a>) -> DeTable<'a> {
    // An agent that is made from another does not answer the other's numbers.
    if own.contains_key("name") && included.contains_key("name") {
        remove(&mut included, "numbers");
    }
    let before = included.clone();
    for (_, translation) in table_mut(&mut included, "translations").into_iter().flat_map(DeTable::iter_mut) {
        if let DeValue::Table(translation) = translation.get_mut() {
            forget_overridden(translation, &own, &before);
        }
    }
    laid_over(own, included, "")
}

/// What only `own` has comes first, so that its rules win. What it overrides keeps its place.
pub(crate) fn laid_over<'a>(own: DeTable<'a>, mut under: DeTable<'a>, within: &str) -> DeTable<'a> {
    let (shared, mut merged): (DeTable<'_>, DeTable<'_>) =
        own.into_iter().partition(|(key, _)| under.contains_key(key));
    for (key, mut value) in std::mem::take(&mut under) {
        let Some((own_key, own)) = shared.get_key_value(&key) else {
            merged.insert(key, value);
            continue;
        };
        match (own.get_ref(), value.get_mut()) {
            (DeValue::Boolean(false), DeValue::Table(_)) => continue,
            (DeValue::Table(own), DeValue::Table(old)) if !replaces(own, old, within) => {
                *old = laid_over(own.clone(), std::mem::take(old), key.get_ref());
            }
            (DeValue::Array(own), DeValue::Array(old)) if key.get_ref() == SHARED_LIST => {
                *old = own.iter().chain(old.iter()).cloned().collect();
            }
            _ => value = own.clone(),
        }
        merged.insert(own_key.clone(), value);
    }
    merged
}

/// One provider's key must not reach another, and a query's keys mean nothing to a request.
fn replaces(own: &DeTable<'_>, old: &DeTable<'_>, within: &str) -> bool {
    let is_another_kind = TOOL_KINDS.iter().any(|&kind| own.contains_key(kind) && !old.contains_key(kind));
    names_another_provider(own, old) || (within == "tools" && is_another_kind) || is_by_language(old)
}

fn names_another_provider(own: &DeTable<'_>, old: &DeTable<'_>) -> bool {
    let provider = |table| get(table, "provider").and_then(DeValue::as_str).map(String::from);
    let old = get(old, "provider").and_then(DeValue::as_str).unwrap_or("local");
    provider(own).is_some_and(|own| own != old)
}

/// Whether a table is one text or list in several languages: `{ en = "Hello.", es = "Hola." }`.
pub(crate) fn is_by_language(table: &DeTable<'_>) -> bool {
    let is_text = |value: &DeValue<'_>| match value {
        DeValue::Array(items) => items.iter().all(|item| item.get_ref().is_str()),
        other => other.is_str(),
    };
    let is_code = |key: &str| antiphon_core::speech::Language::ALL.iter().any(|language| language.tag() == key);
    !table.is_empty() && table.iter().all(|(key, value)| is_code(key.get_ref()) && is_text(value.get_ref()))
}

/// The translation of something that has been overridden translates what is no longer said.
fn forget_overridden(translation: &mut DeTable<'_>, own: &DeTable<'_>, old: &DeTable<'_>) {
    let (nothing, is_an_agent) = (DeTable::new(), old.contains_key("name"));
    for (key, value) in own {
        let key: &str = key.get_ref();
        let is_new = !old.contains_key(key);
        let old = table(old, key).unwrap_or(&nothing);
        match (value.get_ref(), table_mut(translation, key)) {
            (DeValue::Table(own), Some(_)) if is_an_agent && names_another_provider(own, old) => {
                remove(translation, key)
            }
            _ if is_new || ["stt", "tts", SHARED_LIST].contains(&key) => {}
            (DeValue::Table(own), Some(inner)) => forget_overridden(inner, own, old),
            _ => remove(translation, key),
        }
    }
}
