//! When a timer of the kernel really fires.

use crate::scenario::Flow;
use crate::time::Nanos;

/// Each level of Linux's timer wheel has 64 slots, and is 8 times as coarse as the one before it
/// (kernel/time/timer.c).
const SLOTS: i64 = 64;
const COARSER: i64 = 8;

/// Outside the `kernel` profile it has no tick, and timers are exact.
#[derive(Clone, Copy)]
pub struct TimerWheel(Option<Nanos>);

impl TimerWheel {
    pub fn of(settings: &Flow) -> Self {
        Self(settings.is_like_the_kernel().then_some(settings.timer.granularity))
    }

    /// A timer never fires early, so it waits for the slot after its own.
    #[inline]
    pub fn expiry(self, now: Nanos, timeout: Nanos) -> Nanos {
        let Some(tick) = self.0 else { return now + timeout };
        let (ticks, mut slot) = ((timeout + tick - 1) / tick, 1);
        while ticks >= (SLOTS - 1) * slot {
            slot *= COARSER;
        }
        ((now / tick + ticks) / slot + 1) * slot * tick
    }
}
