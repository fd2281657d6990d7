//! The third stage: measures rounds and adds up totals, from the events of the first two.
//!
//! The [`Summary`] hears both directions of a connection in the order of its packets, so what
//! concerns them together belongs in `connection`. What concerns one belongs in `flow`.
//! `account` says what each instant was spent waiting for, and `signs` keeps what tells the
//! causes of those waits apart.

mod account;
mod ack_timing;
mod connection;
mod events;
mod flow;
mod levels;
mod losses;
mod reordering;
mod round;
mod rounds;
mod signs;
mod timers;

pub use connection::Summary;
pub use round::{LowerBound, Round};
