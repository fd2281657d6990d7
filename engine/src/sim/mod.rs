//! A packet-level simulator of TCP over a [`crate::path`].

mod connection;
pub(crate) mod cross;
mod endpoint;
pub(crate) mod frames;
#[cfg(feature = "python")]
pub mod python;
mod receiver;
pub(crate) mod recorder;
pub(crate) mod segment;
pub(crate) mod sender;
mod timer_wheel;
pub(crate) mod totals;
pub(crate) mod trace;
mod world;

use std::io;
use std::path::Path;

use self::recorder::Recorder;
use self::trace::Trace;
use self::world::World;
use crate::scenario::Scenario;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::tables::{ElementRow, TransferRow, WindowRow};

/// Events between two looks at the disk and at whoever is waiting: a few milliseconds' worth.
const SLICE: usize = 1 << 16;

pub struct Run<'a> {
    pub id: i64,
    pub scenario: &'a Scenario,
    pub seed: u64,
}

/// What is written. Each includes the one before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// The tables `transfers` and `elements`.
    Summary,
    /// The table `cwnd`.
    Window,
    /// The captures and the table `fates`. A folder has room for those of one run.
    Packets,
}

/// Write the runs' tables to a folder. `progress` hears how many runs are done, with a fraction,
/// and stops the work by returning an error.
pub fn simulate(
    runs: &[Run],
    folder: &Path,
    detail: Detail,
    mut progress: impl FnMut(f64) -> io::Result<()>,
) -> io::Result<()> {
    let (mut transfers, mut elements) = (Writer::create(folder)?, Writer::create(folder)?);
    let mut windows = (detail >= Detail::Window).then(|| Writer::create(folder)).transpose()?;
    let (mut transfer_rows, mut element_rows, mut window_rows) =
        (Vec::new(), Vec::new(), Vec::new());
    for (done, &Run { id: run_id, scenario, seed }) in runs.iter().enumerate() {
        let scenario = &*scenario.negotiated();
        let mut world = World::new(scenario, seed);
        world.trace = windows.is_some().then(Trace::default);
        if detail == Detail::Packets {
            let recorder = Recorder::create(folder, run_id, scenario, seed)?;
            world.packet_log.recorder = Some(Box::new(recorder));
        }
        let mut goes_on = true;
        while goes_on {
            goes_on = world.advance(SLICE);
            if let Some((trace, windows)) = world.trace.as_mut().zip(windows.as_mut()) {
                window_rows.extend(trace.rows.drain(..).map(|row| WindowRow { run_id, ..row }));
                windows.drain(&mut window_rows, GROUP_ROWS)?;
            }
            if let Some(recorder) = &mut world.packet_log.recorder {
                std::mem::replace(&mut recorder.outcome, Ok(()))?;
            }
            progress(done as f64 + world.now as f64 / scenario.duration as f64)?;
        }
        let summary = world.summary();
        transfer_rows.extend(summary.0.into_iter().map(|row| TransferRow { run_id, ..row }));
        element_rows.extend(summary.1.into_iter().map(|row| ElementRow { run_id, ..row }));
        transfers.drain(&mut transfer_rows, GROUP_ROWS)?;
        elements.drain(&mut element_rows, GROUP_ROWS)?;
        world.into_recorder().map(|recorder| recorder.finish()).transpose()?;
    }
    windows.map(|windows| windows.finish(&mut window_rows)).transpose()?;
    elements.finish(&mut element_rows)?;
    transfers.finish(&mut transfer_rows)
}
