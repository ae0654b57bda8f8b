//! A table of the file, which knows its name and line.

use toml::de::DeTable;

use crate::error::{AgentFileError, Result, nearest, one_of};
use crate::field::Field;
use crate::file::TOP_KEYS;
use crate::source::{Origin, Source};

pub(crate) struct Section<'a> {
    pub source: Origin<'a>,
    /// Its dotted name, which is empty at the top of the file.
    pub name: String,
    pub offset: usize,
    /// `None` for a table that was left out, which reads as an empty one.
    pub table: Option<&'a DeTable<'a>>,
}

impl<'a> Section<'a> {
    pub fn top(source: &'a Source<'a>, table: &'a DeTable<'a>) -> Self {
        Self { source: Origin::top(source, table), name: String::new(), offset: 0, table: Some(table) }
    }

    /// Its keys and values, in the order written.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.table.into_iter().flatten().map(|(key, value)| {
            let (offset, key): (_, &str) = (key.span().start, key.get_ref());
            (key, Field { source: self.source.at(offset), name: self.name_of(key), offset, value: value.get_ref() })
        })
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.fields().find_map(|(name, field)| (name == key).then_some(field))
    }

    /// Reads a key that may be left out.
    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Field<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// A table inside this one, which may be left out and may hold only the `known` keys.
    pub fn section(&self, key: &str, known: &[&str]) -> Result<Self> {
        let absent = || Self { source: self.source, name: self.name_of(key), offset: self.offset, table: None };
        self.read(key, Field::section)?.unwrap_or_else(absent).only(known)
    }

    /// Refuses any key but the `known` ones.
    pub fn only(self, known: &[&str]) -> Result<Self> {
        let Some((key, field)) = self.fields().find(|(key, _)| !known.contains(key)) else { return Ok(self) };
        let suggestion = if !self.name.is_empty()
            && !self.name.starts_with("translations.")
            && TOP_KEYS.contains(&key)
            && !field.value.is_table()
        {
            format!("move `{key}` above the first [table]")
        } else if let Some(meant) = nearest(key, known) {
            format!("did you mean `{}`?", self.name_of(meant))
        } else {
            format!("expected {}", one_of(known))
        };
        Err(self.source.error(field.offset, format!("unknown key `{}`; {suggestion}", field.name)))
    }

    /// An error at the table's first line.
    pub fn error(&self, cause: impl Into<String>) -> AgentFileError {
        self.source.error(self.offset, cause)
    }

    pub fn name_of(&self, key: &str) -> String {
        if self.name.is_empty() { key.into() } else { format!("{}.{key}", self.name) }
    }
}
