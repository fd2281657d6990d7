//! The binding of [`super`].

use std::path::PathBuf;
use std::sync::Mutex;

use foldhash::HashMap;
use pyo3::prelude::*;

use super::{Capture, Known, Pair, Relation, Route, View};
use crate::capture::location::Location;
use crate::capture::python::Stored;
use crate::extract::Reading;
use crate::time::Nanos;

/// Its name, its files, whether it was sorted and split, and the connections that are wanted.
type Wanted = (String, Vec<Stored>, bool, bool, Vec<i64>);
/// The fields of [`Known`], and those of [`Pair`].
type GivenFlow = (i64, Option<u32>, Option<u8>, bool, (Nanos, Nanos));
type GivenPair = ([[GivenFlow; 2]; 2], [Nanos; 2], [u32; 2], [bool; 2]);

/// The packets of the connections that are to be compared.
#[pyclass(frozen)]
#[derive(Default)]
pub struct Views(Mutex<HashMap<i64, View>>);

#[pymethods]
impl Views {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Several threads may call it at once.
    fn read(&self, py: Python, captures: Vec<Wanted>) -> PyResult<()> {
        let capture = |(name, files, sorted, split, ids): Wanted| Capture {
            name,
            files: files.into_iter().map(Location::from).collect(),
            reading: Reading { sorted, split },
            connection_ids: ids.into_iter().collect(),
        };
        let captures: Vec<Capture> = captures.into_iter().map(capture).collect();
        let views = py.detach(|| super::read(&captures))?;
        self.0.lock().expect("no thread panics").extend(views);
        Ok(())
    }

    /// Write the legs' tables, and return for each pair `leg`, `copy` or `unrelated`.
    fn compare(
        &self,
        py: Python,
        routes: Vec<Vec<GivenPair>>,
        folder: PathBuf,
    ) -> PyResult<Vec<&'static str>> {
        let known = |(flow_id, mss, window_scale, has_copies, capture_span): GivenFlow| Known {
            flow_id,
            mss,
            window_scale,
            has_copies,
            capture_span,
        };
        let pair = |(flows, lags, shifts, is_translated): GivenPair| Pair {
            flows: flows.map(|ends| ends.map(known)),
            lags,
            shifts,
            is_translated,
        };
        let routes: Vec<Route> =
            routes.into_iter().map(|route| route.into_iter().map(pair).collect()).collect();
        let relations = py.detach(|| {
            super::measure(&routes, &self.0.lock().expect("no thread panics"), &folder)
        })?;
        let name = |relation| match relation {
            Relation::Leg => "leg",
            Relation::Copy => "copy",
            Relation::Unrelated => "unrelated",
        };
        Ok(relations.into_iter().flatten().map(name).collect())
    }
}
