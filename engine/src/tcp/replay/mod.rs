//! The second stage: replays the data and the ACKs in the order in which the sender met them.
//!
//! The [`Sender`] holds each ACK back until a data packet shows that it had arrived
//! (`acks_in_flight`). It works out the cause of each retransmission and the bytes in flight
//! (`recovery`, `cut_sacks`), and the scale of the receiver's window (`window_scale`). What the
//! sender did leaves as [`SenderEvent`]s.

mod acks_in_flight;
mod cut_sacks;
mod event;
mod recovery;
mod sender;
mod state;
mod still_edge;
mod stops;
mod upstream;
mod window_scale;

pub use event::{Cause, Reduction, SenderEvent, SenderListener, Settled, Transmission};
pub use sender::Sender;
pub use state::SenderState;
