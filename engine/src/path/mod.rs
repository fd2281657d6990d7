//! The path between the senders and the receivers: a row of elements in each direction.
//!
//! Nothing here reads a clock or does I/O. A driver passes the time in, asks when something is
//! next due, and takes the packets that come out.

mod access;
mod batch;
mod bucket;
mod calendar;
mod capacity;
mod codel;
mod codel_link;
mod firewall;
mod gateway;
mod gro;
mod holder;
mod layout;
mod link;
mod loss;
mod mix;
mod occupancy;
mod outage;
mod packet;
mod red;
mod stage;

use std::ops::Range;

use self::calendar::Calendar;
use self::holder::Output;
use self::layout::Layout;
pub use self::packet::{Cause, Contents, Ecn, Header, Kind, Packet};
pub use self::stage::Place;
use self::stage::{Behaviour, Stage};
use crate::scenario::{Direction, Scenario};
use crate::tables::ElementRow;
use crate::time::{NEVER, Nanos};

/// Hears of what happens inside the path. A drop may be reported ahead of its time.
pub trait Observer<B> {
    fn dropped(&mut self, time: Nanos, place: Place, cause: Cause, packet: Packet<B>);

    /// A packet passes the capture point between the ends.
    fn captured(&mut self, now: Nanos, direction: Direction, packet: &mut Packet<B>);

    /// Make the ICMP message that tells a packet's host of an MTU.
    fn too_big(&mut self, time: Nanos, packet: &mut Packet<B>, mtu: u32) -> Packet<B>;
}

pub struct Path<B> {
    stages: Vec<Stage<B>>,
    /// The first stage of each direction.
    entries: [usize; 2],
    /// Each flow's own delay at the end where each direction begins.
    access_delays: [Vec<Nanos>; 2],
    /// The stage of each lane.
    lanes: Vec<usize>,
    calendar: Calendar<Packet<B>>,
    /// The stages that keep packets until a time of their own, and the earliest such time.
    holders: Vec<usize>,
    wake: (Nanos, usize),
    period: Range<Nanos>,
    /// The packets that are due somewhere only after the end.
    late: Vec<(Direction, Packet<B>)>,
}

impl<B: 'static> Path<B> {
    pub fn new(scenario: &Scenario, seed: u64) -> Self {
        let layout = Layout::new(scenario, seed);
        let stages = layout.stages();
        let those = |test: fn(&Stage<B>) -> bool| -> Vec<usize> {
            (0..stages.len()).filter(|&index| test(&stages[index])).collect()
        };
        let lanes = those(|stage| stage.lane.is_some());
        Self {
            entries: [0, those(|stage| stage.direction == Direction::Reverse)[0]],
            access_delays: [Direction::Forward, Direction::Reverse]
                .map(|direction| layout.lines(direction).map(|(_, delay)| delay).collect()),
            calendar: Calendar::new(lanes.len()),
            lanes,
            holders: those(|stage| matches!(stage.behaviour, Behaviour::Holder { .. })),
            wake: (NEVER, 0),
            period: scenario.warmup..scenario.duration,
            late: Vec::new(),
            stages,
        }
    }

    /// `now` must never go back, nor pass `next_time`.
    #[inline]
    pub fn send(
        &mut self,
        now: Nanos,
        direction: Direction,
        mut packet: Packet<B>,
        observer: &mut impl Observer<B>,
    ) {
        packet.header.is_joined = false;
        self.carry(now, self.entries[direction as usize], false, packet, observer);
    }

    #[inline]
    pub fn next_time(&self) -> Nanos {
        self.calendar.next_time().min(self.wake.0)
    }

    /// Do what is due at `next_time`, and return the packet that leaves the path then, if one does.
    #[inline(always)]
    pub fn step(&mut self, observer: &mut impl Observer<B>) -> Option<(Direction, Packet<B>)> {
        if self.wake.0 <= self.calendar.next_time() {
            self.wake_holder(observer);
            return None;
        }
        let (now, lane, packet) = self.calendar.pop()?;
        let index = self.lanes[lane];
        if let Stage { behaviour: Behaviour::Exit, direction, .. } = self.stages[index] {
            return Some((direction, packet));
        }
        self.carry(now, index, true, packet, observer);
        None
    }

    /// Take a packet through the stages from `index` on, until one needs the clock or keeps it.
    fn carry(
        &mut self,
        mut time: Nanos,
        mut index: usize,
        mut is_due: bool,
        mut packet: Packet<B>,
        observer: &mut impl Observer<B>,
    ) {
        loop {
            let stage = &mut self.stages[index];
            if time >= self.period.end {
                return self.late.push((stage.direction, packet));
            }
            if let Some(lane) = stage.lane.filter(|_| !is_due) {
                return self.calendar.push(lane, time, packet);
            }
            stage.arrived += i64::from(time >= self.period.start);
            let header = &packet.header;
            let verdict = match &mut stage.behaviour {
                Behaviour::Access(access) => Ok(access.admit(time, header)),
                Behaviour::Link(link) => link.admit(time, header.bytes),
                Behaviour::Bucket(bucket) => bucket.admit(time, header.bytes),
                Behaviour::Loss(loss) => {
                    if loss.drops(time, header) {
                        Err(Cause::Loss)
                    } else {
                        Ok(time)
                    }
                }
                Behaviour::Delay(delay) => Ok(time + *delay),
                Behaviour::StopAndGo(mix) => Ok(time + mix.delay()),
                Behaviour::Detour(detour, rng) => {
                    Ok(time + if rng.f64() < detour.p { detour.delay } else { 0 })
                }
                Behaviour::Outage(outage) if outage.is_down(time) => Err(Cause::Outage),
                Behaviour::Mtu { settings, .. } if header.bytes > settings.packet_bytes => {
                    Err(Cause::TooBig)
                }
                Behaviour::Outage(_) | Behaviour::Mtu { .. } => Ok(time),
                Behaviour::Firewall(firewall) => {
                    firewall.rewrite(&mut packet.header);
                    Ok(time)
                }
                Behaviour::Capture => {
                    observer.captured(time, stage.direction, &mut packet);
                    Ok(time)
                }
                _ => return self.hold(time, index, packet, observer),
            };
            match verdict {
                Ok(leaves) => (time, index, is_due) = (leaves, index + 1, false),
                Err(cause) => return self.drop(time, index, cause, packet, observer),
            }
        }
    }

    #[inline(never)]
    fn hold(
        &mut self,
        now: Nanos,
        index: usize,
        packet: Packet<B>,
        observer: &mut impl Observer<B>,
    ) {
        let own =
            if let Behaviour::Returning(own) = self.stages[index].behaviour { own } else { index };
        match &mut self.stages[own].behaviour {
            Behaviour::Holder { holder, .. } if own == index => holder.admit(now, packet),
            Behaviour::Holder { holder, .. } => holder.admit_returning(now, packet),
            _ => unreachable!("no other stage keeps packets"),
        }
        self.collect(now, own, observer);
    }

    #[inline(never)]
    fn wake_holder(&mut self, observer: &mut impl Observer<B>) {
        let (now, index) = self.wake;
        if let Behaviour::Holder { holder, .. } = &mut self.stages[index].behaviour
            && now != NEVER
        {
            holder.wake(now);
            self.collect(now, index, observer);
        }
    }

    /// Send on what a holder has let go, and note when one is next due.
    fn collect(&mut self, now: Nanos, index: usize, observer: &mut impl Observer<B>) {
        while let Behaviour::Holder { holder, returns_to } = &mut self.stages[index].behaviour
            && let Some(output) = holder.output()
        {
            match (output, *returns_to) {
                (Output::Onward(time, packet), _) => {
                    self.carry(time, index + 1, false, packet, observer)
                }
                (Output::Returning(packet), next) => self.carry(now, next, false, packet, observer),
                (Output::Dropped(cause, packet), _) => {
                    self.drop(now, index, cause, packet, observer)
                }
            }
        }
        let deadline = |&index: &usize| match &self.stages[index].behaviour {
            Behaviour::Holder { holder, .. } => (holder.deadline(), index),
            _ => (NEVER, index),
        };
        self.wake = self.holders.iter().map(deadline).min().unwrap_or((NEVER, 0));
    }

    #[cold]
    fn drop(
        &mut self,
        time: Nanos,
        index: usize,
        cause: Cause,
        mut packet: Packet<B>,
        observer: &mut impl Observer<B>,
    ) {
        let stage = &mut self.stages[index];
        stage.dropped += i64::from(time >= self.period.start);
        let place = stage.place.expect("only listed elements drop");
        if let Behaviour::Mtu { settings, way_back } = stage.behaviour
            && settings.icmp
            && packet.header.kind == Kind::Data
        {
            // The message passes no element, and goes straight to the opposite direction's exit.
            let own = self.access_delays[place.direction as usize][packet.header.flow as usize];
            let exit = [self.stages.len(), self.entries[1]][place.direction as usize] - 1;
            let message = observer.too_big(time, &mut packet, settings.packet_bytes);
            self.carry(time + way_back + own, exit, false, message, observer);
        }
        observer.dropped(time, place, cause, packet);
    }

    /// What each element did from the warm-up until `end`.
    pub fn summary(&mut self, end: Nanos) -> Vec<ElementRow> {
        self.stages.iter_mut().filter_map(|stage| stage.summary(end)).collect()
    }

    /// The packets that are still on their way.
    pub fn into_remaining(mut self) -> Vec<(Direction, Packet<B>)> {
        while let Some((_, lane, packet)) = self.calendar.pop() {
            self.late.push((self.stages[self.lanes[lane]].direction, packet));
        }
        for Stage { behaviour, direction, .. } in self.stages {
            if let Behaviour::Holder { holder, .. } = behaviour {
                let (onward, returning) = holder.into_held();
                self.late.extend(onward.into_iter().map(|packet| (direction, packet)));
                self.late.extend(returning.into_iter().map(|ack| (direction.opposite(), ack)));
            }
        }
        self.late
    }
}
