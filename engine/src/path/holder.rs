//! An element that keeps packets, because it cannot tell on their arrival when they will leave.

use super::occupancy::OccupancyStats;
use super::packet::{Cause, Packet};
use crate::time::Nanos;

/// A packet that a holder has finished with.
pub enum Output<B> {
    Onward(Nanos, Packet<B>),
    /// A packet of the opposite direction.
    Returning(Packet<B>),
    Dropped(Cause, Packet<B>),
}

/// The packets that are held in the holder's own direction, and those of the opposite one.
pub type Held<B> = (Vec<Packet<B>>, Vec<Packet<B>>);

/// How full an element's buffers were.
#[derive(Default)]
pub struct Usage {
    pub queue: Option<OccupancyStats>,
    pub acks: Option<OccupancyStats>,
    /// Both together, where it holds ACKs.
    pub all: Option<OccupancyStats>,
}

impl Usage {
    pub fn of_queue(queue: OccupancyStats) -> Self {
        Self { queue: Some(queue), ..Self::default() }
    }
}

pub trait Holder<B> {
    fn admit(&mut self, now: Nanos, packet: Packet<B>);

    #[expect(clippy::boxed_local, reason = "a packet is a box")]
    fn admit_returning(&mut self, _now: Nanos, _packet: Packet<B>) {
        unreachable!("only a gateway holds packets of the opposite direction")
    }

    /// When it next has something to do.
    fn deadline(&self) -> Nanos;

    fn wake(&mut self, now: Nanos);

    /// Call until there is none, after each of the calls above.
    fn output(&mut self) -> Option<Output<B>>;

    fn usage(&mut self, end: Nanos) -> Usage;

    fn into_held(self: Box<Self>) -> Held<B>;
}
