//! Follows the receiver's window, and recognises the probes of a closed one and keep-alives.

use std::ops::Range;

use super::context::Context;
use super::observation::{Listener, Observation, Probe};
use super::stream::Stream;
use crate::segment::{FIN, SYN, Segment};
use crate::seq::Offset;
use crate::time::{Nanos, SECOND};

/// One old byte that comes sooner than this after data is a retransmission, and no keep-alive.
const KEEP_ALIVE_IDLE: Nanos = SECOND;

#[derive(Default)]
pub struct ReceiveWindow {
    zero_since: Option<Nanos>,
    /// Where a window probe's byte lies, which counts as sent only if it is accepted.
    probed: Option<Offset>,
}

impl ReceiveWindow {
    #[inline(always)]
    pub fn on_reply(&mut self, segment: &Segment, context: &Context, listener: &mut impl Listener) {
        if segment.has(SYN) {
            return;
        }
        listener.on(Observation::Window(segment.window), context);
        match (segment.window, self.zero_since) {
            (0, None) => {
                self.zero_since = Some(segment.time);
                listener.on(Observation::ZeroWindow(segment.into()), context);
            }
            (1.., Some(_)) => self.end_zero_window(segment.time, context, listener),
            _ => {}
        }
    }

    pub fn end_zero_window(&mut self, now: Nanos, context: &Context, listener: &mut impl Listener) {
        if let Some(since) = self.zero_since.take() {
            listener.on(Observation::ZeroWindowEnded(now - since), context);
        }
    }

    /// The offset of a probe's byte, if `ack` accepts it.
    #[inline(always)]
    pub fn accepted_probe(&mut self, ack: Offset) -> Option<Offset> {
        self.probed.take_if(|&mut probe| ack > probe)
    }

    /// What kind of probe a segment of at most one byte is, and the evidence.
    #[inline(always)]
    pub fn classify_probe(
        &mut self,
        segment: &Segment,
        bytes: &Range<Offset>,
        stream: &Stream,
        una: Option<Offset>,
        context: &Context,
    ) -> Option<(Probe, &'static str)> {
        const WINDOW_PROBE: (Probe, &str) =
            (Probe::Window, "at most one byte, sent into a window of zero");
        let una = una.unwrap_or(stream.high());
        let next = una + i64::from(stream.fin() == Some(una) && segment.len == 0);
        let is_just_below = bytes.start == next - 1;
        if segment.has(SYN | FIN) || !is_just_below && segment.len == 0 {
            return None;
        }
        let is_idle = segment.len == 0 || segment.time - stream.last_data() >= KEEP_ALIVE_IDLE;
        if self.zero_since.is_some() && (is_just_below || bytes.start == una) {
            self.probed = Some(una).filter(|_| !is_just_below);
            Some(WINDOW_PROBE)
        } else if is_just_below && context.estimates.sender_sees_zero_window {
            Some(WINDOW_PROBE)
        } else if is_just_below && una >= stream.high() && is_idle {
            Some((Probe::KeepAlive, "at most one byte, just below all that is acknowledged"))
        } else {
            None
        }
    }
}
