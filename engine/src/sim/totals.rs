//! The columns of `transfers` that the simulator and the lab fill in the same way.

use super::frames::{SERVER_PORT, client_port};
use crate::path::{Header, Kind};
use crate::scenario::{Direction, Role, Scenario};
use crate::tables::TransferRow;
use crate::time::Nanos;

/// Each flow's data packets that the path has dropped since the warm-up.
pub struct Drops {
    warmup: Nanos,
    /// With the direction of its data.
    flows: Vec<(Direction, i64)>,
}

impl Drops {
    pub fn new(scenario: &Scenario) -> Self {
        let cross = scenario.each_cross().map(|(cross, _)| cross.direction);
        let directions = scenario.each_flow().map(|(flow, _)| flow.direction).chain(cross);
        Self { warmup: scenario.warmup, flows: directions.map(|each| (each, 0)).collect() }
    }

    pub fn count(&mut self, time: Nanos, direction: Direction, header: &Header) {
        let (own, count) = &mut self.flows[header.flow as usize];
        let is_data = matches!(header.kind, Kind::Data | Kind::Cross) && direction == *own;
        *count += i64::from(is_data && time >= self.warmup);
    }
}

/// Complete the rows of all flows, which come in the order of their numbers.
pub fn transfers(
    scenario: &Scenario,
    rows: impl Iterator<Item = TransferRow>,
    drops: &Drops,
) -> Vec<TransferRow> {
    let mut is_server = scenario.each_flow().map(|(flow, _)| flow.opened_by == Role::Receiver);
    let complete = |(row, flow): (TransferRow, u32)| TransferRow {
        flow: flow.into(),
        src_port: if is_server.next() == Some(true) { SERVER_PORT } else { client_port(flow) }
            .into(),
        client_port: Some(client_port(flow).into()),
        is_reverse: Some(drops.flows[flow as usize].0 == Direction::Reverse),
        dropped_packets: drops.flows[flow as usize].1,
        ..row
    };
    rows.zip(0..).map(complete).collect()
}
