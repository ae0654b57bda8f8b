//! Removes calls' files from this node's disk.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Store;

pub(super) const RECORDING: &str = "wav";
pub(super) const REPLAY_LOG: &str = "replay";

impl Store {
    pub(super) fn remove_files<'a>(&self, call_ids: impl Iterator<Item = &'a String>) -> Result<(), String> {
        remove_all(call_ids.flat_map(|id| [RECORDING, REPLAY_LOG].map(|kind| self.recording(id).with_extension(kind))))
    }

    /// Removes the files of one kind that were last written before then, but for a live call's.
    pub(super) fn remove_files_before(&self, kind: &str, cutoff: SystemTime) -> Result<(), String> {
        let folder = self.folder.join("recordings");
        let entries =
            std::fs::read_dir(&folder).map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
        let live: Vec<_> =
            self.held().iter().map(|call| self.recording(&call.lock().id).with_extension(kind)).collect();
        let is_old = |path: &Path| path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time < cutoff);
        let paths = entries.flatten().map(|entry| entry.path());
        let old =
            paths.filter(|path| path.extension().is_some_and(|it| it == kind) && is_old(path) && !live.contains(path));
        remove_all(old)
    }
}

/// One file that cannot be removed does not keep the others.
fn remove_all(paths: impl Iterator<Item = PathBuf>) -> Result<(), String> {
    let mut result = Ok(());
    for path in paths {
        match std::fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                result = Err(format!("cannot remove {}: {cause}", path.display()));
            }
            _ => {}
        }
    }
    result
}
