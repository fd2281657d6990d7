//! The chain as the class `flowfit._engine.Transfer`.

use fastrand::Rng;
use pyo3::prelude::*;

use super::exact::DropTail;
use super::{Chain, Loss};

#[pyclass]
pub struct Transfer {
    packets: u32,
    chain: Chain,
    loss: Loss,
    drop_tail: DropTail,
}

#[pymethods]
impl Transfer {
    #[new]
    fn new(packets: u32, chain: Chain, loss: Loss) -> Self {
        Self { packets, chain, loss, drop_tail: DropTail::new(chain, loss.p) }
    }

    /// Rounds, timeouts, packets sent and packets lost of each trial, as native `u64`s. `None` if
    /// one is not over after `most_rounds`.
    fn sample(
        &self,
        py: Python<'_>,
        trials: usize,
        most_rounds: u64,
        seed: u64,
    ) -> PyResult<Option<Vec<u8>>> {
        let (mut rng, mut bytes) = (Rng::with_seed(seed), Vec::new());
        for _ in 0..trials {
            py.check_signals()?;
            let Some(counts) = self.chain.sample(self.packets, &self.loss, most_rounds, &mut rng)
            else {
                return Ok(None);
            };
            let values = [counts.rounds, counts.timeouts, counts.sent, counts.lost];
            bytes.extend(values.map(u64::to_ne_bytes).as_flattened());
        }
        Ok(Some(bytes))
    }

    fn drop_tail_transform(
        &mut self,
        frequencies: Vec<f64>,
        quantum: f32,
    ) -> Option<Vec<(f32, f32)>> {
        self.drop_tail.transform(self.packets, &frequencies, quantum)
    }
}
