//! The third stage: measures rounds and adds up totals, from the events of the first two.
//!
//! The [`Summary`] hears both directions of a connection in the order of its packets, so what
//! concerns them together belongs in `connection`. What concerns one belongs in `flow`.

mod ack_timing;
mod connection;
mod events;
mod flow;
mod levels;
mod losses;
mod reordering;
mod round;
mod rounds;

pub use connection::Summary;
pub use round::{LowerBound, Round};
