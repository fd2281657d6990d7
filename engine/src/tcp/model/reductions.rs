//! Pairs the windows before and after each reduction, and learns whether the sender reduces at all.

use crate::tables::{ReductionRow, Rows};
use crate::tcp::replay::{Cause, Reduction};

/// A window of fewer segments cannot fall by much, whatever the sender does.
const SMALLEST_TELLING_WINDOW: f64 = 8.0;
/// A window that keeps more than this share was not reduced. CUBIC keeps 0.7 and Reno 0.5.
const UNREDUCED_SHARE: f64 = 0.85;

#[derive(Default)]
pub struct Reductions {
    /// The latest reduction, until the window after it is known.
    pending: Option<ReductionRow>,
    /// Whether that is surely for a loss, and has not been undone as spurious.
    is_for_loss: bool,
    /// Rises with each real loss after which the flight stayed as it was, and falls otherwise.
    losses_ignored: i8,
}

impl Reductions {
    /// Whether the flight has stayed as it was after several losses.
    pub fn ignores_losses(&self) -> bool {
        self.losses_ignored >= 2
    }

    /// Whether the flight has mostly fallen after a loss.
    pub fn answers_losses(&self) -> bool {
        self.losses_ignored < 0
    }

    pub fn begin(
        &mut self,
        flow_id: i64,
        reduction: &Reduction,
        before: Option<f64>,
        is_lower_bound: bool,
    ) {
        self.is_for_loss = reduction.cause == Cause::Fast && reduction.window.is_some();
        self.pending = Some(ReductionRow {
            flow_id,
            frame: reduction.at.frame,
            time_ns: reduction.time,
            cause: reduction.cause.name(),
            cwnd_before_segments: before,
            cwnd_after_segments: None,
            cwnd_is_lower_bound: is_lower_bound,
        });
    }

    /// A sender may undo a spurious reduction, and has then ignored no loss.
    pub fn on_spurious(&mut self) {
        self.is_for_loss = false;
    }

    /// Write the pending reduction, if there is one, with the window after it.
    pub fn complete(&mut self, after: Option<f64>, rows: &mut Rows) {
        let Some(row) = self.pending.take() else { return };
        let sure = row.cwnd_before_segments.zip(after).filter(|_| self.is_for_loss);
        if let Some((before @ SMALLEST_TELLING_WINDOW.., after)) = sure {
            let step = if after > UNREDUCED_SHARE * before { 1 } else { -1 };
            self.losses_ignored = (self.losses_ignored + step).clamp(-2, 6);
        }
        rows.reductions.push(ReductionRow { cwnd_after_segments: after, ..row });
    }
}
