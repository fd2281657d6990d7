//! Writes the tables of the legs as their rows come.

use std::io;
use std::path::Path;

use super::rows::Rows;
use crate::tables::parquet::{GROUP_ROWS, Writer};
use crate::tables::{LegDelayRow, LegElementRow, LegLossRow, LegRow};

pub struct Output {
    rows: Rows,
    legs: Writer<LegRow>,
    delays: Writer<LegDelayRow>,
    losses: Writer<LegLossRow>,
    elements: Writer<LegElementRow>,
}

impl Output {
    pub fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            rows: Rows::default(),
            legs: Writer::create(folder)?,
            delays: Writer::create(folder)?,
            losses: Writer::create(folder)?,
            elements: Writer::create(folder)?,
        })
    }

    pub fn add(&mut self, Rows { legs, delays, losses, elements }: Rows) -> io::Result<()> {
        let rows = &mut self.rows;
        rows.legs.extend(legs);
        rows.delays.extend(delays);
        rows.losses.extend(losses);
        rows.elements.extend(elements);
        self.legs.drain(&mut rows.legs, GROUP_ROWS)?;
        self.delays.drain(&mut rows.delays, GROUP_ROWS)?;
        self.losses.drain(&mut rows.losses, GROUP_ROWS)?;
        self.elements.drain(&mut rows.elements, GROUP_ROWS)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.legs.finish(&mut self.rows.legs)?;
        self.delays.finish(&mut self.rows.delays)?;
        self.losses.finish(&mut self.rows.losses)?;
        self.elements.finish(&mut self.rows.elements)
    }
}
