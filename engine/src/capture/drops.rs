//! The packets that one pcapng interface dropped, which a file may report twice: with each packet
//! as those lost since the one before, and in statistics as those lost since the start.

#[derive(Default)]
pub struct Drops {
    with_packets: i64,
    /// `isb_ifdrop` and `isb_osdrop`.
    counters: [i64; 2],
    /// Those that are known to have come after the last statistics.
    since_statistics: i64,
    /// The packets up to the last statistics, since the next one's count may overlap with them.
    packets_before: Option<u64>,
    total: i64,
}

impl Drops {
    /// Take in the count of the interface's packet with this number. Returns how many are news.
    pub fn on_packet(&mut self, number: u64, count: i64) -> i64 {
        self.with_packets = self.with_packets.saturating_add(count);
        if self.packets_before.is_some_and(|before| number > before + 1) {
            self.since_statistics = self.since_statistics.saturating_add(count);
        }
        self.update()
    }

    /// Take in one of the two counters, after so many packets. Returns how many are news.
    pub fn on_statistics(&mut self, packets: u64, counter: usize, count: i64) -> i64 {
        self.counters[counter] = count;
        (self.packets_before, self.since_statistics) = (Some(packets), 0);
        self.update()
    }

    fn update(&mut self) -> i64 {
        let counted = self.counters.into_iter().fold(self.since_statistics, i64::saturating_add);
        let news = (counted.max(self.with_packets) - self.total).max(0);
        self.total += news;
        news
    }
}
