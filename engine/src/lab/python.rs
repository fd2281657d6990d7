//! The lab's part of `flowfit._engine`.

use std::os::fd::RawFd;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::reflector::Reflector;

/// Takes a [`super::Setup`] and returns a [`super::Health`], both as JSON. It cannot be
/// interrupted, and belongs in a process of its own.
#[pyfunction]
pub fn run_lab(py: Python, setup: &str, folder: PathBuf, progress: Py<PyAny>) -> PyResult<String> {
    let wrong = |error: serde_json::Error| PyValueError::new_err(error.to_string());
    let setup = serde_json::from_str(setup).map_err(wrong)?;
    let report = |done: f64| drop(Python::attach(|py| progress.call1(py, (done,))));
    serde_json::to_string(&py.detach(|| super::run(&setup, &folder, report))?).map_err(wrong)
}

/// Runs a [`Reflector`] for a scenario in JSON, until the process ends.
#[pyfunction]
pub fn reflect(py: Python, scenario: &str, seed: u64, wire: RawFd) -> PyResult<()> {
    let scenario =
        serde_json::from_str(scenario).map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(py.detach(|| Reflector::new(&scenario, seed).run(wire))?)
}
