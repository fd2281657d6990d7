//! The kernel's own TCP over a [`crate::path`], in real time.
//!
//! `collectors/lab/` builds the network and opens the sockets. One thread here is the
//! [`middlebox`] and both applications of every [`connection`]. The kernel handles a frame before
//! the call that sends it returns, so that thread sees everything in its true order, and its
//! [`lateness`] is that of the whole lab. Another thread is the [`recorder`].

mod connection;
mod end;
mod frame;
mod lateness;
mod middlebox;
mod observer;
mod packet_socket;
mod packet_tracker;
#[cfg(feature = "python")]
pub mod python;
mod recorder;
pub mod reflector;
mod system;
mod tcp_info;

use std::io;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::middlebox::Middlebox;
use self::recorder::Recorder;
use crate::scenario::Scenario;

/// The descriptors stay the caller's, and must be open while the lab runs.
#[derive(Deserialize)]
pub struct Setup {
    pub run_id: i64,
    pub scenario: Scenario,
    pub seed: u64,
    /// Whether to write `cwnd` and `tcp_info`.
    pub keeps_windows: bool,
    /// Whether to write the captures and `fates`.
    pub keeps_packets: bool,
    /// A packet socket that hears all the middlebox's interfaces.
    pub wire: RawFd,
    pub pairs: Vec<Pair>,
    /// Each TCP flow's index in `pairs`, and its client's socket, which is bound to its port.
    pub flows: Vec<(usize, RawFd)>,
}

/// A client's host and a server's.
#[derive(Deserialize)]
pub struct Pair {
    /// The middlebox's interfaces to the host where each direction begins.
    pub interfaces: [i32; 2],
    pub listener: RawFd,
    pub address: SocketAddr,
    /// The receiver's window, unless the kernel is to tune it.
    pub fixed_window_bytes: Option<u32>,
}

/// How well the lab itself did.
#[derive(Debug, Serialize)]
pub struct Health {
    /// The start of the run on the clock of the captures, which is Unix time.
    pub start_time_ns: i64,
    pub had_real_time_priority: bool,
    pub forwarded_packets: u64,
    /// Packets that were lost between a host and the middlebox, outside the scenario.
    pub missed_packets: u64,
    pub lateness_median_s: Option<f64>,
    pub lateness_p99_s: Option<f64>,
    pub lateness_max_s: Option<f64>,
    /// The share of the run for which the middlebox was not waiting.
    pub busy_share: f64,
}

/// Run the scenario and write its tables. `progress` hears the share of the duration that has
/// passed, on a thread that has time for it.
pub fn run(setup: &Setup, folder: &Path, progress: impl FnMut(f64) + Send) -> io::Result<Health> {
    let (recorder, mut handle) = Recorder::create(folder, setup)?;
    std::thread::scope(|scope| {
        let recording = scope.spawn(|| recorder.run(progress));
        let health = Middlebox::new(setup, &mut handle).and_then(Middlebox::run);
        drop(handle);
        recording.join().expect("the recorder does not panic").and(health)
    })
}
