//! Times in which a path carries nothing.

use crate::scenario;
use crate::time::{NEVER, Nanos, from_seconds};

pub struct Outage {
    start: Nanos,
    length: Nanos,
    every: Nanos,
}

impl Outage {
    pub fn new(settings: &scenario::Outage) -> Self {
        let [length, every] =
            [settings.length_s, settings.every_s].map(|time| time.map_or(NEVER, from_seconds));
        Self { start: from_seconds(settings.start_s), length, every }
    }

    pub fn is_down(&self, now: Nanos) -> bool {
        now >= self.start && (now - self.start) % self.every < self.length
    }
}
