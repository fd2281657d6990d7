//! Builds captures byte by byte, and runs the engine on them in memory.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod rough;

use flowfit_engine::extract::{Control, Keep, analyze};
use flowfit_engine::tables::Rows;
use proptest::test_runner::{Config, RngSeed};

pub const RAW_IP: u32 = 101;

/// `PROPTEST_CASES` and `FLOWFIT_SEED` make a longer or another search.
pub fn seeded() -> Config {
    let seed = std::env::var("FLOWFIT_SEED").map_or(1, |seed| seed.parse().unwrap());
    Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}

#[derive(Clone, Debug, Default)]
pub struct Packet {
    pub time_us: u64,
    pub from_server: bool,
    pub flags: u8,
    pub seq: u32,
    pub ack: u32,
    pub len: u16,
    pub window: u16,
    pub ip_id: u16,
    pub timestamps: Option<(u32, u32)>,
    pub sack: Vec<(u32, u32)>,
}

impl Packet {
    /// The IPv4 and TCP headers.
    pub fn headers(&self) -> Vec<u8> {
        let mut options = Vec::new();
        if let Some((value, echo)) = self.timestamps {
            options.extend([[1, 1, 8, 10], value.to_be_bytes(), echo.to_be_bytes()].concat());
        }
        if !self.sack.is_empty() {
            options.extend([1, 1, 5, 2 + 8 * self.sack.len() as u8]);
            options.extend(self.sack.iter().flat_map(|&(l, r)| [l, r]).flat_map(u32::to_be_bytes));
        }
        let (src, dst) = if self.from_server { (2, 1) } else { (1, 2) };
        let total = 40 + options.len() as u16 + self.len;
        [
            &[0x45, 0][..],
            &total.to_be_bytes(),
            &self.ip_id.to_be_bytes(),
            &[0x40, 0, 60, 6, 0, 0, 192, 0, 2, src, 192, 0, 2, dst, 0, src, 0, dst],
            &self.seq.to_be_bytes(),
            &self.ack.to_be_bytes(),
            &[(5 + options.len() as u8 / 4) << 4, self.flags],
            &self.window.to_be_bytes(),
            &[0; 4],
            &options,
        ]
        .concat()
    }
}

/// Each frame is its time in microseconds, its bytes, and how many more were on the wire.
pub fn pcap(link_type: u32, frames: impl IntoIterator<Item = (u64, Vec<u8>, u32)>) -> Vec<u8> {
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut file = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, link_type]);
    for (time, bytes, cut) in frames {
        let (seconds, kept) = (1_700_000_000 + (time / 1_000_000) as u32, bytes.len() as u32);
        file.extend(words(&[seconds, (time % 1_000_000) as u32, kept, kept + cut]));
        file.extend(bytes);
    }
    file
}

pub fn capture_of(packets: &[Packet]) -> Vec<u8> {
    pcap(RAW_IP, packets.iter().map(|packet| (packet.time_us, packet.headers(), packet.len.into())))
}

pub fn run(file: &[u8]) -> Rows {
    let mut rows = Rows::default();
    analyze("test", file, &mut rows, &mut Keep { packets: false }, &Control::default()).unwrap();
    rows
}
