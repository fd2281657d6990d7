//! What has become of each outstanding segment, as far as SACK blocks tell (RFC 6675).

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use crate::ranges::AllRanges;
use crate::time::Nanos;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    InFlight,
    Lost,
    Sacked,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub sent: Nanos,
    pub status: Status,
    pub was_retransmitted: bool,
    /// It has been taken for lost, and is not known to have arrived since.
    is_missing: bool,
}

#[derive(Default)]
pub struct Scoreboard {
    first: i64,
    slots: VecDeque<Slot>,
    pub sacked: AllRanges,
    lost: BTreeSet<i64>,
    /// The segments that are taken to be in the network.
    pub pipe: i64,
    /// The segments that are missing, whether or not they have been sent again.
    pub missing: i64,
    /// How often a segment has been taken for lost.
    pub losses: i64,
    /// Counting has judged the segments below this, and this many from it on are SACKed.
    counted: i64,
    sacked_beyond: i64,
    gaps: Vec<Range<i64>>,
}

impl Scoreboard {
    /// With these segments outstanding, and all of them lost.
    pub fn all_lost(now: Nanos, segments: Range<i64>) -> Self {
        let mut board = Self { first: segments.start, counted: segments.start, ..Self::default() };
        segments.for_each(|number| board.on_sent(now, number));
        board.mark_all_lost();
        // Their times are made up, and must give no sample of the RTT.
        board.slots.iter_mut().for_each(|slot| slot.was_retransmitted = true);
        board
    }

    pub fn get(&self, number: i64) -> Option<&Slot> {
        self.slots.get(usize::try_from(number - self.first).ok()?)
    }

    /// Whether nothing is SACKed or missing.
    pub fn is_clean(&self) -> bool {
        self.sacked.bytes() == 0 && self.missing == 0
    }

    pub fn first_lost(&self) -> Option<i64> {
        self.lost.first().copied()
    }

    #[inline]
    pub fn on_sent(&mut self, now: Nanos, number: i64) {
        let slot = Slot {
            sent: now,
            status: Status::InFlight,
            was_retransmitted: false,
            is_missing: false,
        };
        if self.get(number).is_none() {
            self.pipe += 1;
            return self.slots.push_back(slot);
        }
        let Slot { is_missing, .. } = self.set(number, Status::InFlight);
        self.slots[(number - self.first) as usize] =
            Slot { was_retransmitted: true, is_missing, ..slot };
    }

    /// Calls `delivered` for each segment that was not known to have arrived.
    #[inline]
    pub fn acknowledge(&mut self, up_to: i64, mut delivered: impl FnMut(i64, Slot)) {
        for number in self.first..up_to {
            let slot = self.slots.pop_front().expect("only what was sent is acknowledged");
            self.missing -= i64::from(slot.is_missing);
            match slot.status {
                Status::InFlight => self.pipe -= 1,
                Status::Lost => _ = self.lost.remove(&number),
                Status::Sacked => {
                    self.sacked_beyond -= i64::from(number >= self.counted);
                    continue;
                }
            }
            delivered(number, slot);
        }
        self.first = self.first.max(up_to);
        self.counted = self.counted.max(up_to);
        self.sacked.remove_below(up_to);
    }

    pub fn sack(&mut self, block: Range<i64>, mut delivered: impl FnMut(i64, Slot)) {
        let block = block.start.max(self.first)..block.end;
        if block.is_empty() || self.sacked.contains(&block) {
            return;
        }
        let mut gaps = std::mem::take(&mut self.gaps);
        self.sacked.gaps(block.clone(), &mut gaps);
        for number in gaps.drain(..).flatten() {
            delivered(number, self.set(number, Status::Sacked));
            self.sacked_beyond += i64::from(number >= self.counted);
        }
        self.gaps = gaps;
        self.sacked.insert(block);
    }

    /// IsLost: a first transmission is lost once `threshold` later segments have arrived.
    #[inline]
    pub fn mark_overtaken(&mut self, threshold: i64) {
        while self.sacked_beyond >= threshold {
            let slot = self.slots[(self.counted - self.first) as usize];
            match slot.status {
                Status::Sacked => self.sacked_beyond -= 1,
                Status::InFlight if !slot.was_retransmitted => {
                    _ = self.set(self.counted, Status::Lost)
                }
                _ => {}
            }
            self.counted += 1;
        }
    }

    pub fn mark_all_lost(&mut self) {
        for number in self.first..self.first + self.slots.len() as i64 {
            if self.slots[(number - self.first) as usize].status == Status::InFlight {
                self.set(number, Status::Lost);
            }
        }
    }

    /// Take the segments that wait for a retransmission to be in flight after all.
    pub fn forgive(&mut self) -> BTreeSet<i64> {
        let lost = self.lost.clone();
        for &number in &lost {
            self.set(number, Status::InFlight);
        }
        (self.counted, self.sacked_beyond) = (self.first, self.sacked.bytes());
        if std::mem::take(&mut self.missing) > 0 {
            self.slots.iter_mut().for_each(|slot| slot.is_missing = false);
        }
        lost
    }

    /// Returns the slot as it was.
    pub fn set(&mut self, number: i64, status: Status) -> Slot {
        let slot = &mut self.slots[(number - self.first) as usize];
        let before = *slot;
        slot.status = status;
        slot.is_missing = status == Status::Lost || (status == Status::InFlight && slot.is_missing);
        self.missing += i64::from(slot.is_missing) - i64::from(before.is_missing);
        self.pipe +=
            i64::from(status == Status::InFlight) - i64::from(before.status == Status::InFlight);
        if status == Status::Lost {
            self.losses += i64::from(self.lost.insert(number));
        } else if before.status == Status::Lost {
            self.lost.remove(&number);
        }
        before
    }
}
