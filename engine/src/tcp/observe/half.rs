//! One half of the round trip, from the capture point to one end and back, and the evidence on it.

use crate::time::{MILLISECOND, Nanos};

/// A proxy answered the handshake if all later answers take twice its RTT and this much longer.
/// Less may be a host's scheduling, or a radio's wait for its turn.
const PROXY_MARGIN: Nanos = 5 * MILLISECOND;
/// Answers that follow each other within this part of their delay were neither held by a timer nor
/// slowed by the size of their packets. This many of them show that the delay is the path's.
const CLOSE_DIVISOR: i64 = 4;
const CLOSE_ANSWERS: u8 = 4;
const MOST_RESPONSES: usize = 256;
/// So many responses outvote a handshake, which is one sample and may have waited in a queue.
const OUTVOTING_RESPONSES: usize = 8;

#[derive(Clone, Default)]
pub struct Half {
    handshake: Option<Nanos>,
    /// The handshake's answer shows a proxy, by its TTL or its window of zero.
    may_be_proxied: bool,
    /// The shortest of the later samples.
    least: Option<Nanos>,
    close_answers: u8,
    /// The delays from a report of loss or of a mark to the sender's response, in order.
    responses: Vec<Nanos>,
    /// What they show.
    by_responses: Option<Nanos>,
}

impl Half {
    /// The best estimate. `other` is the other half.
    pub fn value(&self, other: &Half) -> Option<Nanos> {
        shorter(self.measured(other), self.by_responses)
    }

    pub fn is_measured(&self) -> bool {
        self.handshake.or(self.least).is_some()
    }

    pub fn may_be_proxied(&self) -> bool {
        self.may_be_proxied
    }

    pub fn on_handshake(&mut self, delay: Nanos, may_be_proxied: bool) {
        (self.handshake, self.may_be_proxied) = (Some(delay), may_be_proxied);
    }

    /// Returns whether the estimate may have changed. `spacing` is the time since the previous
    /// packet that the same end answered with.
    #[inline(always)]
    pub fn on_sample(&mut self, delay: Nanos, spacing: Option<Nanos>) -> bool {
        let is_least = self.least.is_none_or(|least| delay < least);
        if is_least {
            self.least = Some(delay);
        }
        let is_close = self.close_answers < CLOSE_ANSWERS
            && spacing
                .is_some_and(|spacing| Some(spacing.saturating_mul(CLOSE_DIVISOR)) < self.least);
        self.close_answers += u8::from(is_close);
        is_least || is_close
    }

    /// A response takes the half and some waiting. Now and then one is matched with too late a
    /// report, so outliers are passed over.
    pub fn on_response(&mut self, delay: Nanos, other: &Half) {
        if self.responses.len() == MOST_RESPONSES {
            return;
        }
        let measured = self.measured(other);
        let delays = &mut self.responses;
        delays.insert(delays.partition_point(|&other| other < delay), delay);
        let quartile = delays[delays.len() / 4];
        let half = delays[delays.partition_point(|&delay| delay < quartile - quartile / 3)];
        let may_outvote = self.least.is_none() && delays.len() >= OUTVOTING_RESPONSES;
        let median = delays[delays.len() / 2];
        let Some(measured) = measured else { return self.by_responses = Some(half) };
        // It may correct a direct sample for jitter, but by no more than a third.
        let is_far_below = |delay: Nanos| delay < measured - measured / 3;
        if !is_far_below(half) || may_outvote && is_far_below(median) {
            self.by_responses = shorter(self.by_responses, Some(half));
        }
    }

    fn measured(&self, other: &Half) -> Option<Nanos> {
        let rest = shorter(other.handshake, other.least).unwrap_or(0);
        let is_proxied = |&handshake: &Nanos| {
            (self.may_be_proxied || self.close_answers == CLOSE_ANSWERS)
                && self.least > Some(2 * handshake + rest + PROXY_MARGIN)
        };
        shorter(self.handshake.filter(|delay| !is_proxied(delay)), self.least)
    }
}

fn shorter(one: Option<Nanos>, other: Option<Nanos>) -> Option<Nanos> {
    one.into_iter().chain(other).min()
}
