//! The binding of [`super`].

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use super::Wanted;
use crate::capture::location::Location;
use crate::capture::python::Stored;
use crate::time::Nanos;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    src_ip: String,
    src_port: u16,
    dst_ip: String,
    dst_port: u16,
    lifetime_ns: (Nanos, Nanos),
    interface: Option<u8>,
    unique_bytes: i64,
    window_scale: Option<u8>,
    stride: u64,
    pause_ns: Nanos,
    close_ups_ns: Vec<(Nanos, Nanos)>,
    close_up_packets: u64,
    frames: Vec<i64>,
}

type Row = (i64, Nanos, &'static str, i64, Option<i64>);

/// For each flow, the frame, time, kind, offset and length of its marks.
#[pyfunction]
pub fn sketch(
    py: Python,
    paths: Vec<Stored>,
    flows: Vec<Request>,
    sort: bool,
) -> PyResult<Vec<Vec<Row>>> {
    let wanted = flows.into_iter().map(|flow| {
        Ok(Wanted {
            source: (flow.src_ip.parse()?, flow.src_port),
            destination: (flow.dst_ip.parse()?, flow.dst_port),
            lifetime: flow.lifetime_ns.0..=flow.lifetime_ns.1,
            interface: flow.interface,
            bytes: flow.unique_bytes,
            window_scale: flow.window_scale,
            stride: flow.stride,
            pause: flow.pause_ns,
            close_ups: flow.close_ups_ns.iter().map(|&(start, end)| start..=end).collect(),
            close_up_packets: flow.close_up_packets,
            frames: flow.frames,
        })
    });
    let wanted = wanted.collect::<PyResult<Vec<_>>>()?;
    let files: Vec<Location> = paths.into_iter().map(Location::from).collect();
    let sketches = py
        .detach(|| super::sketch(&files, &wanted, sort))
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    let row = |mark: super::Mark| (mark.frame, mark.time, mark.kind, mark.offset, mark.length);
    Ok(sketches.into_iter().map(|marks| marks.into_iter().map(row).collect()).collect())
}
