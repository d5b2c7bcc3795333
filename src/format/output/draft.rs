//! A file that is being written, and that takes the place of its target only when it is complete.
//!
//! Where the file system allows, it has no name until then, so a run that is killed leaves nothing behind. Elsewhere it
//! has a hidden name beside the target.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

pub(super) struct Draft {
    pub file: File,
    /// The hidden name, if it needed one from the start. The file is removed if this is dropped.
    hidden: Option<TempPath>,
    /// How a hidden name ends.
    suffix: &'static str,
    target: PathBuf,
}

impl Draft {
    /// An empty draft, with the permissions that `target` has or would get.
    pub fn new(target: PathBuf, suffix: &'static str) -> io::Result<Draft> {
        let (file, hidden) = match unnamed::create(folder_of(&target)?) {
            Ok(file) => (file, None),
            Err(_) => {
                let (file, hidden) = hide(&target, suffix, |path| File::create_new(path))?.into_parts();
                (file, Some(hidden))
            }
        };
        if let Ok(metadata) = fs::metadata(&target) {
            file.set_permissions(metadata.permissions())?;
        }
        Ok(Draft { file, hidden, suffix, target })
    }

    /// The folder that it is in.
    #[cfg(feature = "parquet")]
    pub fn folder(&self) -> io::Result<&Path> {
        folder_of(&self.target)
    }

    /// The file under a hidden name, and the name that it is to have.
    pub fn into_hidden(self) -> io::Result<(TempPath, PathBuf)> {
        let hidden = match self.hidden {
            Some(hidden) => hidden,
            None => hide(&self.target, self.suffix, |path| unnamed::link(&self.file, path))?.into_temp_path(),
        };
        Ok((hidden, self.target))
    }
}

fn folder_of(target: &Path) -> io::Result<&Path> {
    target.parent().ok_or(io::ErrorKind::IsADirectory.into())
}

/// Has `make` create a file under a new hidden name beside `target`.
fn hide<T>(target: &Path, suffix: &str, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".weir-").suffix(suffix).make_in(folder_of(target)?, make)
}

/// Linux's `O_TMPFILE`. Such a file is given a name through its link in `/proc`.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, fs, io};

    fn proc_link(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?);
        fs::metadata(proc_link(&file)).map(|_| file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, proc_link(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
