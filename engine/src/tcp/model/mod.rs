//! What follows from the measured rounds by knowing how congestion control behaves.
//!
//! The [`WindowModel`] gives each round its phase, tells where the flight was less than the
//! window, and writes the rounds and reductions. Where a queue hid the window, it replaces rounds
//! with interpolated ones and marks them (`hidden_queue`). Nothing here reaches an earlier stage.

mod curves;
mod epoch;
mod hidden_queue;
mod median;
mod phases;
mod reductions;

pub use epoch::WindowModel;
