//! The binding of [`super`].

use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::prelude::*;

use crate::capture::location::Location;
use crate::capture::python::Stored;

/// Several threads may call it at once.
#[pyclass(frozen)]
pub struct Join(super::Join);

#[pymethods]
impl Join {
    #[new]
    fn search(py: Python, folders: Vec<PathBuf>, runs: HashMap<String, u32>) -> PyResult<Self> {
        Ok(Self(py.detach(|| super::Join::search(&folders, &runs.into_iter().collect()))?))
    }

    fn wanted(&self) -> Vec<&str> {
        self.0.wanted().collect()
    }

    fn read(&self, py: Python, captures: Vec<(String, Vec<Stored>)>) -> PyResult<()> {
        let located =
            |(name, files): (_, Vec<_>)| (name, files.into_iter().map(Location::from).collect());
        let captures = captures.into_iter().map(located).collect();
        Ok(py.detach(|| self.0.read(captures))?)
    }

    fn write(&self, py: Python, folder: PathBuf, threads: usize) -> PyResult<()> {
        Ok(py.detach(|| self.0.write(&folder, threads))?)
    }
}
