//! TCP analysis from any point on the path. docs/tcp-analysis.md explains the method.
//!
//! Each connection goes through three stages, which keep their own state and pass events one way:
//!
//! 1. `observe` classifies each packet at the capture point.
//! 2. `replay` works out what the sender knew and did.
//! 3. `summarise` measures rounds and adds up totals.
//!
//! After them, `model` infers the congestion window from the rounds. `pipeline` joins all four.
//! Beside them, `landmarks` and `interfaces` prepare for joining the views of one transfer.
//! A stage imports only earlier ones, which `tests/layers.rs` checks.

mod connection;
mod interfaces;
mod landmarks;
mod model;
mod observe;
mod pipeline;
mod replay;
mod summarise;

use crate::connections::Batch;
use crate::tables::{CaptureRow, Rows};
use connection::Connection;
pub use observe::{ETHERNET_SEGMENT, Mending};

/// Analyses one shard of a capture's connections.
pub struct Analyzer {
    open: Vec<Option<Box<Connection>>>,
    keeps_evidence: bool,
    row: CaptureRow,
    /// The sum of its connections' votes on analysing each interface by itself.
    votes: i64,
}

impl Analyzer {
    /// The evidence, which only the diagnosis and the join read, is about a quarter of the work.
    pub fn new(capture: &str, keeps_evidence: bool) -> Self {
        let row = CaptureRow { capture: capture.to_owned(), ..CaptureRow::default() };
        Self { open: Vec::new(), keeps_evidence, row, votes: 0 }
    }

    pub fn add(&mut self, batch: &Batch, rows: &mut Rows) {
        let known = self.open.get_mut(batch.slot).and_then(Option::take);
        let mut connection =
            known.unwrap_or_else(|| Box::new(Connection::new(batch.identity, self.keeps_evidence)));
        connection.add(batch, rows);
        if batch.is_last {
            self.votes += connection.finish(rows, &mut self.row);
        } else {
            if self.open.len() <= batch.slot {
                self.open.resize_with(batch.slot + 1, || None);
            }
            self.open[batch.slot] = Some(connection);
        }
    }

    /// The capture's row, with the columns filled in that only the analysis knows.
    pub fn capture_row(capture: &str, shards: impl IntoIterator<Item = Self>) -> CaptureRow {
        let Self { row: mut all, mut votes, .. } = Self::new(capture, false);
        for Self { row, votes: own, .. } in shards {
            votes += own;
            all.connections += row.connections;
            all.copied_connections += row.copied_connections;
            all.no_handshake_connections += row.no_handshake_connections;
            all.one_direction_connections += row.one_direction_connections;
            all.repeated_syn_connections += row.repeated_syn_connections;
            all.unseen_bytes += row.unseen_bytes;
            all.duplicate_packets += row.duplicate_packets;
            all.missed_segments += row.missed_segments;
            all.acks_before_data += row.acks_before_data;
            all.offloaded_packets += row.offloaded_packets;
            all.direction_skew_s = all.direction_skew_s.max(row.direction_skew_s);
        }
        CaptureRow { split_by_interface: (votes > 0).then_some(false), ..all }
    }
}
