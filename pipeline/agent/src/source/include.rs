//! `include`: finds the files of an agent, and puts their tables together.

use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::{Source, merge};
use crate::error::{AgentFileError, Result};
use crate::field::Field;
use crate::section::Section;

const MAX_ENTRIES: usize = 32;
const MAX_FILES: usize = 128;

/// One entry of `include`.
struct Entry {
    /// Where it is written.
    offset: usize,
    path: PathBuf,
    replacements: Vec<Replacement>,
}

/// A file that is read in place of one that is included further down.
struct Replacement {
    offset: usize,
    /// The end of the other's path.
    old: String,
    new: PathBuf,
    is_used: bool,
}

impl Source<'_> {
    /// Reads every file that this one includes, and those that they include.
    pub fn with_includes(mut self) -> Result<Self> {
        self.follow(0, &mut Vec::new(), &mut Vec::new())?;
        self.add_built_in_texts();
        Ok(self)
    }

    /// `chain` holds the files that lead to this one.
    fn follow(&mut self, file: usize, chain: &mut Vec<usize>, replacements: &mut Vec<Replacement>) -> Result<()> {
        chain.push(file);
        for Entry { offset, path, replacements: own } in self.entries(file)? {
            let path = replaced(path, replacements);
            let identity = path.canonicalize().ok().filter(|path| path.is_file());
            let missing = || self.error(offset, format!("`include` names {}, which is no file", path.display()));
            let identity = identity.ok_or_else(missing)?;
            let known = self.files.iter().position(|file| file.path.canonicalize().is_ok_and(|own| own == identity));
            if let Some(start) = chain.iter().position(|&file| Some(file) == known) {
                return Err(self.circle(offset, &chain[start..]));
            }
            let outer = replacements.len();
            replacements.extend(own);
            // A file that two others include counts once.
            if known.is_none() {
                if self.files.len() == MAX_FILES {
                    return Err(self.error(offset, format!("an agent may be made of {MAX_FILES} files at most")));
                }
                let included = self.add_file(&path)?;
                self.files[file].includes.push(included);
                self.follow(included, chain, replacements)?;
            }
            if let Some(idle) = replacements.split_off(outer).into_iter().find(|replacement| !replacement.is_used) {
                let cause = format!("`replace` names {:?}, which {} does not include", idle.old, name(&path));
                return Err(self.error(idle.offset, cause));
            }
        }
        chain.pop();
        Ok(())
    }

    fn entries(&self, file: usize) -> Result<Vec<Entry>> {
        let table = self.parse_file(file)?;
        let top = Section::top(self, &table);
        let entries = top.read("include", |field| field.items(MAX_ENTRIES)?.iter().map(entry).collect())?;
        Ok(entries.unwrap_or_default())
    }

    fn circle(&self, offset: usize, files: &[usize]) -> AgentFileError {
        let names: Vec<_> = files.iter().chain(files.first()).map(|&file| name(&self.files[file].path)).collect();
        self.error(offset, format!("`include` goes round in a circle: {}; remove one", names.join(" includes ")))
    }

    /// The keys of a file, laid over those of the files that it includes.
    pub(super) fn parse_with_includes(&self, file: usize) -> Result<DeTable<'_>> {
        let mut included = DeTable::new();
        for &other in &self.files[file].includes {
            let mut table = self.parse_with_includes(other)?;
            merge::remove(&mut table, "include");
            merge::beside(&mut included, table, "").map_err(|(offset, name)| {
                let remedy = "keep one, or set it in the file that includes both";
                self.error(offset, format!("`{name}` is in an earlier file too; {remedy}"))
            })?;
        }
        Ok(merge::over(self.parse_file(file)?, included))
    }
}

fn entry(field: &Field<'_>) -> Result<Entry> {
    let path = |field: &Field<'_>| Ok(field.source.resolve(&field.filled_text()?));
    if !field.value.is_table() {
        return Ok(Entry { offset: field.offset, path: path(field)?, replacements: Vec::new() });
    }
    let section = field.section()?.only(&["file", "replace"])?;
    let mut replacements = Vec::new();
    for (old, field) in section.read("replace", Field::section)?.iter().flat_map(Section::fields) {
        if field.value.is_table() {
            return Err(field.error("needs quotes around the file's name; write \"tools.toml\" = \"other.toml\""));
        }
        let new: PathBuf = path(&field)?;
        if !new.is_file() {
            return Err(field.error(format_args!("names {}, which is no file", new.display())));
        }
        replacements.push(Replacement { offset: field.offset, old: old.into(), new, is_used: false });
    }
    let path = section.read("file", path)?.ok_or_else(|| field.error("needs `file`, the file to include"))?;
    Ok(Entry { offset: field.offset, path, replacements })
}

/// The outermost file has the last word.
fn replaced(path: PathBuf, replacements: &mut [Replacement]) -> PathBuf {
    let mut result = path.clone();
    for replacement in replacements.iter_mut().rev() {
        let old = replacement.old.trim_start_matches("./");
        if !old.is_empty() && (path.ends_with(old) || result.ends_with(old)) {
            replacement.is_used = true;
            result.clone_from(&replacement.new);
        }
    }
    result
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
