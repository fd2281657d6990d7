//! Summarises both directions of a connection.

use super::account::Account;
use super::flow::FlowSummary;
use super::round::Round;
use crate::connections::Identity;
use crate::tables::{CaptureRow, FlowRow, Rows};
use crate::tcp::observe::{Context, Observation, Path, StreamTotals};
use crate::tcp::replay::{SenderEvent, SenderState};
use crate::time::Nanos;

pub struct Summary {
    identity: Identity,
    flows: [FlowSummary; 2],
    account: Account,
}

impl Summary {
    pub fn new(identity: Identity, keeps_evidence: bool) -> Self {
        let flows = [FlowSummary::new(identity.flow_id(0)), FlowSummary::new(identity.flow_id(1))];
        Self { identity, flows, account: Account::new(identity, keeps_evidence) }
    }

    /// The RTT of the latest round of `side` that had one.
    #[inline(always)]
    pub fn round_rtt(&self, side: usize) -> Option<Nanos> {
        self.flows[side].round_rtt()
    }

    #[inline(always)]
    pub fn on_observation(&mut self, observation: Observation, context: &Context, rows: &mut Rows) {
        self.account.on_observation(observation, context, rows);
        self.flows[context.side & 1].on_observation(observation, context, rows);
    }

    /// `on_round` is given each round that the event ends.
    #[inline(always)]
    pub fn on_sender_event(
        &mut self,
        event: SenderEvent,
        state: &SenderState,
        context: &Context,
        rows: &mut Rows,
        on_round: impl FnOnce(Round, &mut Rows),
    ) {
        self.account.on_sender_event(event, context);
        self.flows[context.side & 1].on_sender_event(event, state, context, rows, on_round);
    }

    /// Write what one direction still holds, and return its last round.
    pub fn finish_flow(
        &mut self,
        state: &SenderState,
        context: &Context,
        rows: &mut Rows,
    ) -> Option<Round> {
        self.flows[context.side].finish(state, context, rows)
    }

    /// Describe a finished direction, and add its share of the capture's faults to `capture`.
    pub fn flow_row(
        &self,
        stream: &StreamTotals,
        window_scale: Option<u8>,
        context: &Context,
        capture: &mut CaptureRow,
    ) -> FlowRow {
        self.flows[context.side].row(&self.identity, stream, window_scale, context, capture)
    }

    /// Write the connection's own rows, and count it in its capture's.
    pub fn finish(
        &mut self,
        path: &Path,
        is_one_way: bool,
        rows: &mut Rows,
        capture: &mut CaptureRow,
    ) {
        let (syns, is_established) = self.account.handshake();
        capture.connections += 1;
        capture.copied_connections += i64::from(!self.identity.is_primary());
        capture.no_handshake_connections += i64::from(syns == [0, 0]);
        capture.repeated_syn_connections += i64::from(syns.iter().any(|&syns| syns > 1));
        capture.one_direction_connections += i64::from(is_one_way && is_established);
        self.account.finish(path, &capture.capture, rows);
    }
}
