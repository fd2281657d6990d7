//! The transfer time under Drop-Tail loss without sampling, by dynamic programming.
//!
//! A round of w packets has only w + 1 outcomes, so the chain's states can be listed. Each is taken
//! relative to the first unacknowledged packet, and they are visited in the order of the packets
//! acknowledged. A state carries the transform E[exp(iwT)] of the time T at which it is reached: a
//! few dozen frequencies w say as much as the thousands of times that T can take.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use foldhash::HashMap;

use super::{Ack, Chain, Counts, DUPTHRESH, State};

/// Under 1 GB, and half a minute.
const MOST_STEPS: usize = 4_000_000;
const MOST_WORK: usize = 15_000_000_000;

/// The states met so far, by number, and the steps out of them.
pub struct DropTail {
    chain: Chain,
    p: f64,
    states: Vec<State>,
    numbers: HashMap<State, usize>,
    steps: Vec<Step>,
    /// For a state and the packets left, its part of `steps`.
    steps_out: HashMap<(usize, u32), Range<usize>>,
}

#[derive(Clone, Copy)]
struct Step {
    to: usize,
    acked: u32,
    rounds: u32,
    chance: f32,
}

/// The real parts and then the imaginary parts. The first value, for w = 0, is the chance.
type Transform = Vec<f32>;

/// A state's place within its layer: its back-offs, whether it is in recovery, and its wait.
type Turn = (u32, bool, u32);

/// The states that wait to be left, with the same number of packets acknowledged.
#[derive(Default)]
struct Layer {
    /// Where each state's transform is in `values`.
    places: HashMap<usize, usize>,
    values: Vec<f32>,
    queue: BinaryHeap<Reverse<(Turn, usize)>>,
}

impl DropTail {
    pub fn new(chain: Chain, p: f64) -> Self {
        let (states, numbers, steps, steps_out) = Default::default();
        Self { chain, p, states, numbers, steps, steps_out }
    }

    /// E[exp(iwT)] for w = 0 and then each of `frequencies`, or `None` if that is too much work.
    ///
    /// Most steps are very unlikely, yet together they matter. So a chance below `quantum` is
    /// saved up, from one layer to the next, and the step is taken when that makes a whole quantum.
    pub fn transform(
        &mut self,
        packets: u32,
        frequencies: &[f64],
        quantum: f32,
    ) -> Option<Vec<(f32, f32)>> {
        let frequencies = [&[0.0], frequencies].concat();
        let mut delays: HashMap<u32, Transform> = HashMap::default();
        let (mut done, mut work, mut carried) = (vec![0.0; 2 * frequencies.len()], 0, Vec::new());
        let mut layers = VecDeque::from([Layer::default()]);
        let start = self.number(self.chain.start());
        layers[0].entry(start, &self.states, done.len()).copy_from_slice(&delay(&frequencies, 0));
        let mut transform = done.clone();
        for left in (1..=packets).rev() {
            while let Some(from) = layers[0].pop(&mut transform) {
                for index in self.steps_out(from, left) {
                    let Step { to, acked, rounds, mut chance } = self.steps[index];
                    if chance * transform[0] < quantum {
                        carried.extend((carried.len()..self.steps.len()).map(head_start));
                        carried[index] += chance * transform[0] / quantum;
                        if carried[index] < 1.0 {
                            continue;
                        }
                        carried[index] -= 1.0;
                        chance = quantum / transform[0];
                    }
                    layers.resize_with(layers.len().max(acked as usize + 1), Layer::default);
                    let sum = match acked == left {
                        true => &mut done[..],
                        false => layers[acked as usize].entry(to, &self.states, transform.len()),
                    };
                    let delay = delays.entry(rounds).or_insert_with(|| delay(&frequencies, rounds));
                    add_product(sum, chance, &transform, delay);
                    work += transform.len().max(64);
                }
                if self.steps.len() > MOST_STEPS || work > MOST_WORK {
                    return None;
                }
            }
            layers[0].values.clear();
            layers.rotate_left(1);
        }
        let (real, imaginary) = done.split_at(frequencies.len());
        Some(real.iter().copied().zip(imaginary.iter().copied()).collect())
    }

    fn number(&mut self, state: State) -> usize {
        *self.numbers.entry(state).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.states.len() - 1
        })
    }

    /// One step for each packet that may be the first one lost, and one for no loss.
    fn steps_out(&mut self, from: usize, left: u32) -> Range<usize> {
        // The end of the transfer makes no difference until the sender can reach it.
        let state = &self.states[from];
        let left = left.min(state.unsent.max(self.chain.window(state)) + 1);
        if let Some(known) = self.steps_out.get(&(from, left)) {
            return known.clone();
        }
        let first = self.steps.len();
        for arrivals in 0.. {
            let (mut state, mut counts, mut sent) =
                (self.states[from].clone(), Counts::default(), 0);
            let is_lost = || {
                sent += 1;
                sent > arrivals
            };
            self.chain.round(&mut state, left, is_lost, || Ack::Arrives, &mut counts);
            let chance = (1.0 - self.p).powi(arrivals) * if counts.lost > 0 { self.p } else { 1.0 };
            let (acked, rounds) = (state.unacked, counts.rounds as u32);
            let to = self.number(relative(state));
            self.steps.push(Step { to, acked, rounds, chance: chance as f32 });
            if counts.lost == 0 {
                break;
            }
        }
        self.steps_out.insert((from, left), first..self.steps.len());
        first..self.steps.len()
    }
}

impl Layer {
    fn entry(&mut self, number: usize, states: &[State], length: usize) -> &mut [f32] {
        let place = *self.places.entry(number).or_insert_with(|| {
            // A step that acknowledges nothing stays in the layer and moves later in this order,
            // so a state is complete when its turn comes.
            let State { backoffs, dupacks, waited, .. } = states[number];
            self.queue.push(Reverse(((backoffs, dupacks >= DUPTHRESH, waited), number)));
            self.values.resize(self.values.len() + length, 0.0);
            self.values.len() - length
        });
        &mut self.values[place..][..length]
    }

    fn pop(&mut self, transform: &mut [f32]) -> Option<usize> {
        let Reverse((_, number)) = self.queue.pop()?;
        let place = self.places.remove(&number)?;
        transform.copy_from_slice(&self.values[place..][..transform.len()]);
        Some(number)
    }
}

/// The state as seen from its first unacknowledged packet, without what can no longer matter.
fn relative(mut state: State) -> State {
    let base = std::mem::take(&mut state.unacked);
    for packet in [&mut state.next, &mut state.unsent, &mut state.expected] {
        *packet -= base;
    }
    state.held.iter_mut().for_each(|packet| *packet -= base);
    state.karn = if state.backoffs > 0 { state.karn - base } else { 0 };
    // After a loss, only a retransmission brings a new ACK, and that sets cwnd and ssthresh anew.
    let is_stuck = state.next > 0 && state.expected == 0;
    if state.dupacks < DUPTHRESH && (is_stuck || state.cwnd() >= f64::from(state.ssthresh)) {
        state.ssthresh = 0;
    }
    if is_stuck {
        state.set_cwnd(state.cwnd().floor());
    }
    state
}

/// Evenly spread shares of a quantum, so that saving up favours no step.
fn head_start(step: usize) -> f32 {
    (step as f64 * (5_f64.sqrt() - 1.0) / 2.0).fract() as f32
}

/// The transform of a fixed time.
fn delay(frequencies: &[f64], rounds: u32) -> Transform {
    let part = |wave: fn(f64) -> f64| {
        frequencies.iter().map(move |frequency| wave(frequency * f64::from(rounds)) as f32)
    };
    part(f64::cos).chain(part(f64::sin)).collect()
}

fn add_product(sum: &mut [f32], chance: f32, one: &[f32], other: &[f32]) {
    let count = sum.len() / 2;
    let (real, imaginary) = sum.split_at_mut(count);
    let (a, b) = (&one[..count], &one[count..][..count]);
    let (c, d) = (&other[..count], &other[count..][..count]);
    for k in 0..count {
        real[k] += chance * (a[k] * c[k] - b[k] * d[k]);
        imaginary[k] += chance * (a[k] * d[k] + b[k] * c[k]);
    }
}
