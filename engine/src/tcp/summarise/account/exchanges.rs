//! Groups a connection's entries into requests and their responses.

use super::wait::Entry;
use crate::tables::{ExchangeRow, Rows};
use crate::time::{Nanos, seconds};

#[derive(Default)]
pub struct Exchanges {
    /// The open exchange, whose times are in `times`: the client's, the server's and the whole.
    row: ExchangeRow,
    times: [Nanos; 3],
    first_response: Option<Nanos>,
}

impl Exchanges {
    pub fn new(connection_id: i64) -> Self {
        Self { row: ExchangeRow { connection_id, ..ExchangeRow::default() }, ..Self::default() }
    }

    pub fn first_response(&self) -> Option<Nanos> {
        self.first_response
    }

    /// Whether the open exchange has a response.
    pub fn is_answered(&self) -> bool {
        self.row.response_frame.is_some()
    }

    #[inline(always)]
    pub fn enter(&mut self, entry: &Entry, is_client: bool, rows: &mut Rows) {
        let mut since = entry.from.time;
        if self.row.exchange == 0 || entry.is_turn && is_client && self.is_answered() {
            if self.row.exchange > 0 {
                self.times[2] += entry.gap.drain;
                since += entry.gap.drain;
            }
            let (connection_id, exchange) = (self.row.connection_id, self.finish(rows) + 1);
            self.row = ExchangeRow {
                connection_id,
                exchange,
                start_time_ns: since,
                ..ExchangeRow::default()
            };
        }
        if entry.new_bytes > 0 && is_client {
            self.row.request_bytes += entry.new_bytes;
            self.row.request_frame.get_or_insert(entry.to.frame);
        } else if entry.new_bytes > 0 {
            self.row.response_bytes += entry.new_bytes;
            self.row.response_frame.get_or_insert(entry.to.frame);
            self.first_response.get_or_insert(entry.to.time);
        }
        if !entry.overlaps {
            let (wait, time) = entry.gap.last;
            self.times[usize::from(!is_client)] += if wait.is_idle() { time } else { 0 };
            self.times[2] += entry.to.time - since;
        }
    }

    /// Write the open exchange, and return how many there have been.
    pub fn finish(&mut self, rows: &mut Rows) -> i64 {
        let [client, server, whole] = std::mem::take(&mut self.times);
        if self.row.exchange > 0 {
            let [client_time_s, server_time_s, network_time_s] =
                [client, server, whole - client - server].map(seconds);
            rows.exchanges.push(ExchangeRow {
                client_time_s,
                server_time_s,
                network_time_s,
                ..self.row.clone()
            });
        }
        self.row.exchange
    }
}
