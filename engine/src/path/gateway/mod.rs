//! The edge gateway of Wei et al., "Assessing and Improving TCP Rate Shaping over Edge Gateways".
//!
//! This file shares the link among classes, as class-based queuing does: a class within its rate
//! goes first, and what is left goes to those that may borrow, in proportion to their rates.
//! Within a class, [`class`] applies one of the paper's schemes.

mod class;
mod flow_queues;
mod pacer;
mod window_sizer;

use std::collections::VecDeque;
use std::ops::Range;

use self::class::Class;
use super::holder::{Held, Holder, Output, Usage};
use super::occupancy::Occupancy;
use super::packet::{Cause, Kind, Packet};
use crate::scenario;
use crate::time::{NEVER, Nanos, Pace};

/// What the gateway holds, and what it has let go since the driver last looked.
pub struct Buffer<B> {
    pub data: Occupancy,
    pub acks: Occupancy,
    pub all: Occupancy,
    pub outputs: VecDeque<Output<B>>,
}

impl<B> Buffer<B> {
    fn hold_ack(&mut self, now: Nanos, ack: &Packet<B>) {
        self.acks.add(now, ack.header.bytes);
        self.all.add(now, ack.header.bytes);
    }

    fn release_ack(&mut self, now: Nanos, ack: Packet<B>) {
        self.acks.remove(now, ack.header.bytes);
        self.all.remove(now, ack.header.bytes);
        self.outputs.push_back(Output::Returning(ack));
    }

    fn remove_data(&mut self, now: Nanos, packet: &Packet<B>) {
        self.data.remove(now, packet.header.bytes);
        self.all.remove(now, packet.header.bytes);
    }
}

struct Share<B> {
    class: Class<B>,
    pace: Pace,
    may_borrow: bool,
    /// When the class is within its rate again.
    due: Nanos,
    /// What it has borrowed, as time at its own rate.
    borrowed: Nanos,
}

pub struct Gateway<B> {
    pace: Pace,
    shares: Vec<Share<B>>,
    /// Each flow's class, and its number within that class.
    places: Vec<(usize, usize)>,
    busy_until: Nanos,
    /// The `borrowed` of the latest borrower, so that an idle class saves up nothing.
    borrowing_clock: Nanos,
    deadline: Nanos,
    buffer: Buffer<B>,
}

impl<B> Gateway<B> {
    /// A flow that names none of the classes is in the first.
    pub fn new(settings: &scenario::Gateway, names: &[Option<&str>], period: Range<Nanos>) -> Self {
        let mut sizes = vec![0; settings.classes.len()];
        let place = |&name: &Option<&str>| {
            let class = settings.classes.iter().position(|class| Some(&*class.name) == name);
            let class = class.unwrap_or(0);
            sizes[class] += 1;
            (class, sizes[class] - 1)
        };
        let places = names.iter().map(place).collect();
        let share = |(class, flows): (&scenario::Class, usize)| Share {
            class: Class::new(class, flows),
            pace: Pace::of(class.rate_bps),
            may_borrow: class.borrow,
            due: 0,
            borrowed: 0,
        };
        let occupancy = Occupancy::new(period);
        Self {
            pace: Pace::of(settings.rate_bps),
            shares: settings.classes.iter().zip(sizes).map(share).collect(),
            places,
            busy_until: 0,
            borrowing_clock: 0,
            deadline: NEVER,
            buffer: Buffer {
                data: occupancy.clone(),
                acks: occupancy.clone(),
                all: occupancy,
                outputs: VecDeque::new(),
            },
        }
    }

    fn choose(&self, now: Nanos) -> Option<usize> {
        let waiting = || self.shares.iter().enumerate().filter(|(_, s)| !s.class.is_empty());
        let within_rate = waiting().filter(|(_, s)| s.due <= now).min_by_key(|(_, s)| s.due);
        let borrower = || waiting().filter(|(_, s)| s.may_borrow).min_by_key(|(_, s)| s.borrowed);
        within_rate.or_else(borrower).map(|(class, _)| class)
    }

    fn send(&mut self, now: Nanos, class: usize) {
        let share = &mut self.shares[class];
        let packet = share.class.dequeue(now, &mut self.buffer);
        let cost = share.pace.time_for(packet.header.bytes);
        if share.due <= now {
            share.due += cost;
        } else {
            self.borrowing_clock = share.borrowed;
            share.borrowed += cost;
        }
        self.busy_until = now + self.pace.time_for(packet.header.bytes).max(1);
        self.buffer.remove_data(now, &packet);
        self.buffer.outputs.push_back(Output::Onward(self.busy_until, packet));
    }
}

impl<B> Holder<B> for Gateway<B> {
    fn admit(&mut self, now: Nanos, packet: Packet<B>) {
        let (class, flow) = self.places[packet.header.flow as usize];
        let share = &mut self.shares[class];
        if share.class.is_empty() {
            share.due = share.due.max(now);
            share.borrowed = share.borrowed.max(self.borrowing_clock);
        }
        self.buffer.data.add(now, packet.header.bytes);
        self.buffer.all.add(now, packet.header.bytes);
        if let Some(dropped) = share.class.enqueue(now, flow, packet) {
            self.buffer.remove_data(now, &dropped);
            self.buffer.outputs.push_back(Output::Dropped(Cause::QueueFull, dropped));
        }
        self.wake(now);
    }

    fn admit_returning(&mut self, now: Nanos, packet: Packet<B>) {
        if packet.header.kind == Kind::Cross {
            return self.buffer.outputs.push_back(Output::Returning(packet));
        }
        let (class, flow) = self.places[packet.header.flow as usize];
        self.buffer.hold_ack(now, &packet);
        self.shares[class].class.on_ack(now, flow, packet, &mut self.buffer);
        self.wake(now);
    }

    fn wake(&mut self, now: Nanos) {
        if self.busy_until <= now
            && let Some(class) = self.choose(now)
        {
            self.send(now, class);
        }
        self.deadline = NEVER;
        for share in &mut self.shares {
            let mut next = share.class.release_acks(now, &mut self.buffer);
            if !share.class.is_empty() {
                let allowed = if share.may_borrow { now } else { share.due };
                next = next.min(allowed.max(self.busy_until));
            }
            self.deadline = self.deadline.min(next);
        }
    }

    fn deadline(&self) -> Nanos {
        self.deadline
    }

    fn output(&mut self) -> Option<Output<B>> {
        self.buffer.outputs.pop_front()
    }

    fn usage(&mut self, end: Nanos) -> Usage {
        let Buffer { data, acks, all, .. } = &mut self.buffer;
        let [queue, acks, all] = [data, acks, all].map(|occupancy| Some(occupancy.finish(end)));
        Usage { queue, acks, all }
    }

    fn into_held(self: Box<Self>) -> Held<B> {
        let mut held = Held::default();
        for share in self.shares {
            share.class.empty_into(&mut held);
        }
        held
    }
}
