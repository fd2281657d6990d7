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
