//! A file under a temporary name, which is removed unless it is published first.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub struct TempFile {
    path: PathBuf,
    target: PathBuf,
}

impl TempFile {
    pub fn create(folder: &Path, name: &str) -> io::Result<(Self, File)> {
        let path = folder.join(format!(".{name}.{}.tmp", std::process::id()));
        let file = File::create(&path)?;
        Ok((Self { path, target: folder.join(name) }, file))
    }

    pub fn publish(self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The error for a failure of `doing` something with a file in the system's temporary folder.
pub fn explain(doing: &str, error: &io::Error) -> io::Error {
    let cause = format!("{doing} in {} failed ({error})", std::env::temp_dir().display());
    io::Error::other(format!("{cause}; set TMPDIR to a folder with more room"))
}
