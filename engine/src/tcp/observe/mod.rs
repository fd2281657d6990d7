//! The first stage: classifies each packet as it passes the capture point.
//!
//! A connection's segments are made whole (`mending`) and put in time order (`timeline`), and its
//! first ones describe the hosts and the path (`profile`). The [`Observer`] then sets aside copies
//! made by the capture (`duplicates`), and follows each direction (`flow`). What it finds leaves as
//! [`Observation`]s.

mod ack_clock;
mod classify;
mod context;
mod duplicates;
mod ecn;
mod flow;
mod half;
mod holes;
mod host;
mod idle;
mod mending;
mod mss;
mod observation;
mod observer;
mod path;
mod pauses;
mod profile;
mod receive_window;
mod retransmissions;
mod scoreboard;
mod sent;
mod shifted_sacks;
mod skew;
mod stream;
mod tail_loss;
mod timeline;

pub use context::{Context, Estimates};
pub use host::{MAX_WINDOW_SCALE, MIN_RTO};
pub use mending::Mending;
pub use mss::{ETHERNET_SEGMENT, segments};
pub use observation::{
    Ack, FrameTime, Listener, Observation, Outcome, Probe, Retransmission, Spurious, TailLoss,
};
pub use observer::Observer;
pub use path::{Path, Vantage};
pub use profile::ConnectionProfile;
pub use sent::MAX_FLIGHT;
pub use stream::{LARGEST_WINDOW, StreamTotals};
pub use timeline::Timeline;
