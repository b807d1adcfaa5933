//! Detects changes to the files of a config.
//!
//! The files are polled, because polling also detects an editor's atomic rename, a replaced symlink
//! (as in a mounted ConfigMap) and a change on a network file system.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The metadata of a path that changes whenever its contents change.
#[derive(Clone, Debug, PartialEq)]
enum PathState {
    Unreadable,
    File { inode: u64, size: u64, ctime_seconds: i64, ctime_nanoseconds: i64 },
    Directory(Vec<PathBuf>),
}

impl PathState {
    fn capture(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => {
                list_config_files(path).map_or(Self::Unreadable, Self::Directory)
            }
            Ok(metadata) => Self::File {
                inode: metadata.ino(),
                size: metadata.len(),
                ctime_seconds: metadata.ctime(),
                ctime_nanoseconds: metadata.ctime_nsec(),
            },
            Err(_) => Self::Unreadable,
        }
    }
}

/// Reads files and directories, and records their state so that a later change can be detected.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileWatcher(BTreeMap<PathBuf, PathState>);

impl FileWatcher {
    /// Reads a text file without its byte order mark. Its state is recorded first, so that a write
    /// during the read is detected.
    pub fn read_file(&mut self, file: &Path) -> io::Result<String> {
        self.watch_path(file);
        let text = fs::read_to_string(file)?;
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }

    /// Returns the config files in `directory`, and records that list.
    pub fn list_directory(&mut self, directory: &Path) -> io::Result<Vec<PathBuf>> {
        self.watch_path(directory);
        list_config_files(directory)
    }

    /// Waits until a watched path has changed and then stayed the same for one poll interval, so
    /// that a partially written file is not read.
    pub async fn wait_for_change(&self) {
        let mut previous = self.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let current =
                Self(self.0.keys().map(|path| (path.clone(), PathState::capture(path))).collect());
            if current == previous && current != *self {
                return;
            }
            previous = current;
        }
    }

    fn watch_path(&mut self, path: &Path) {
        self.0.entry(path.to_owned()).or_insert_with(|| PathState::capture(path));
    }
}

/// Returns the YAML and JSON files directly in `directory`, sorted by name. Skips hidden files,
/// which editors and Kubernetes create.
fn list_config_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_hidden =
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let extension = file.extension().unwrap_or_default();
        !is_hidden
            && !file.is_dir()
            && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    });
    files.sort();
    Ok(files)
}
