//! Files that wait for the database.
//!
//! Each run of a server has a folder of its own, and holds a lock in it. A lock that can be taken proves that its run is
//! over, so servers can share a data folder, and one that starts takes over only what the dead have left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::location::create_private;

/// It changes when an entry's JSON does, other than by a new field that has a default.
const FORMAT: &str = "format-1";
const LOCK: &str = "lock";
/// A small file takes this much of a disk.
const BLOCK: u64 = 4096;

pub(super) struct Spool {
    /// It holds all runs' folders.
    root: PathBuf,
    pub(super) run: String,
    lock: File,
    limit: u64,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    files: BTreeMap<String, Filed>,
    bytes: u64,
    serial: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Filed {
    bytes: u64,
    /// Tells a file from a later one of the same name.
    serial: u64,
}

/// How much of the spool an entry may fill.
#[derive(Clone, Copy)]
pub(super) enum Share {
    /// Anyone with a token can add to the access log, and must not crowd out calls.
    Half,
    /// Nine tenths, which leaves room for messages.
    Most,
    All,
}

impl Spool {
    pub(super) fn open(data: &Path, limit: u64) -> io::Result<Self> {
        let (root, run) = (data.join("spool").join(FORMAT), uuid::Uuid::now_v7().to_string());
        create_private(&root)?;
        for other in names_in(&data.join("spool"))?.iter().filter(|name| name.starts_with("format-") && *name != FORMAT)
        {
            tracing::warn!("spool/{other} in {} is from a later release, and is left for it", data.display());
        }
        let _alone = Alone::in_folder(&root)?;
        create_private(&root.join(&run))?;
        let lock = File::create(root.join(&run).join(LOCK))?;
        lock.lock()?;
        Ok(Self { root, run, lock, limit, index: Mutex::default() })
    }

    /// A place for a file that is not one run's.
    pub(super) fn common_file(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// How many entries there are, and their bytes.
    pub(super) fn size(&self) -> (usize, u64) {
        let index = self.index.lock();
        (index.files.len(), index.bytes)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.index.lock().files.contains_key(name)
    }

    /// Replaces any entry of this name. Returns once it would survive a power cut, or `false` if there is no room.
    pub(super) fn put(&self, name: &str, content: &[u8], share: Share) -> io::Result<bool> {
        let limit = match share {
            Share::Half => self.limit / 2,
            Share::Most => self.limit / 10 * 9,
            Share::All => self.limit,
        };
        let fits = |index: &Index| {
            let replaced = index.files.get(name).map_or(0, |filed| filed.bytes);
            index.bytes - replaced + on_disk(content.len() as u64) <= limit
        };
        if !fits(&self.index.lock()) {
            return Ok(false);
        }
        let draft = draft(&self.own(), content)?;
        let mut index = self.index.lock();
        if !fits(&index) {
            return Ok(false);
        }
        draft.persist(self.own().join(name))?;
        index.add(name, content.len() as u64);
        drop(index);
        File::open(self.own())?.sync_all().map(|()| true)
    }

    /// The first entries in the order of their names.
    pub(super) fn first(&self, count: usize) -> Vec<(String, Filed)> {
        self.index.lock().files.iter().take(count).map(|(name, filed)| (name.clone(), *filed)).collect()
    }

    pub(super) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.own().join(name))
    }

    /// One that has been replaced since it was listed stays.
    pub(super) fn remove(&self, name: &str, listed: Filed) {
        let mut index = self.index.lock();
        if index.files.get(name).is_some_and(|filed| filed.serial == listed.serial) {
            // A file that stays is written again by a later run, which does no harm.
            let _ = fs::remove_file(self.own().join(name));
            index.files.remove(name);
            index.bytes -= listed.bytes;
        }
    }

    pub(super) fn has_folder_of(&self, run: &str) -> bool {
        !run.is_empty() && self.root.join(run).is_dir()
    }

    /// Takes over the entries of each run that is over, and adds the name and content that `last_of` gives for it.
    pub(super) fn adopt(&self, last_of: impl Fn(&str) -> (String, Vec<u8>)) -> io::Result<()> {
        let _alone = Alone::in_folder(&self.root)?;
        for run in names_in(&self.root)?.iter().filter(|run| **run != self.run && self.has_folder_of(run)) {
            let folder = self.root.join(run);
            if File::create(folder.join(LOCK))?.try_lock().is_err() {
                continue;
            }
            for name in names_in(&folder)?.iter().filter(|name| name.ends_with(".json")) {
                self.move_in(&folder.join(name), name)?;
            }
            let (name, content) = last_of(run);
            self.move_in(&draft(&folder, &content)?.keep()?.1, &name)?;
            File::open(self.own())?.sync_all()?;
            fs::remove_dir_all(folder)?;
        }
        Ok(())
    }

    /// The run's folder stays if it has entries, or if the next run has calls to end.
    pub(super) fn close(&self, has_live_calls: bool) {
        let _alone = Alone::in_folder(&self.root);
        if !has_live_calls && self.size().0 == 0 {
            let _ = fs::remove_dir_all(self.own());
        }
        let _ = self.lock.unlock();
    }

    fn move_in(&self, path: &Path, name: &str) -> io::Result<()> {
        let (bytes, mut index) = (path.metadata()?.len(), self.index.lock());
        fs::rename(path, self.own().join(name)).map(|()| index.add(name, bytes))
    }

    fn own(&self) -> PathBuf {
        self.root.join(&self.run)
    }
}

impl Index {
    fn add(&mut self, name: &str, length: u64) {
        self.serial += 1;
        let replaced = self.files.insert(name.to_owned(), Filed { bytes: on_disk(length), serial: self.serial });
        self.bytes = self.bytes + on_disk(length) - replaced.map_or(0, |filed| filed.bytes);
    }
}

/// Keeps other processes from making or removing a run's folder.
struct Alone(File);

impl Alone {
    fn in_folder(root: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).mode(0o600).open(root.join(LOCK))?;
        file.lock().map(|()| Self(file))
    }
}

impl Drop for Alone {
    fn drop(&mut self) {
        // Closing it is not enough while a child that is being started has a copy.
        let _ = self.0.unlock();
    }
}

/// A private file that is whole on the disk, and has yet to be given its name.
pub(super) fn draft(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_data().map(|()| file)
}

fn on_disk(length: u64) -> u64 {
    length.next_multiple_of(BLOCK)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
