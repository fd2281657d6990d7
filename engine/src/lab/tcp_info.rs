//! Reads `struct tcp_info` of linux/tcp.h, which has only ever grown at its end.

use std::io;

use socket2::Socket;

use super::system;
use crate::tables::InfoRow;

const INFINITE_SSTHRESH: i64 = 0x7fff_ffff;
const ESTABLISHED: u8 = 1;
const CLOSE: u8 = 7;

pub struct Info {
    state: u8,
    /// Data segments sent, retransmissions included.
    pub sent: i64,
    /// Its `acked_bytes` count a client's SYN, and the FIN.
    pub row: InfoRow,
}

impl Info {
    pub fn read(socket: &Socket) -> io::Result<Self> {
        let mut buffer = [0; 256];
        let size = system::option(socket, libc::IPPROTO_TCP, libc::TCP_INFO, &mut buffer)?;
        fn at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
            std::array::from_fn(|index| bytes[offset + index])
        }
        let word = |offset| i64::from(u32::from_ne_bytes(at(&buffer, offset)));
        let long = |offset| u64::from_ne_bytes(at(&buffer, offset));
        let recent = |offset: usize| (offset + 4 <= size).then(|| word(offset));
        let micros = |offset| word(offset) as f64 / 1e6;
        let states = ["open", "disorder", "cwr", "recovery", "loss"];
        let row = InfoRow {
            is_established: buffer[0] == ESTABLISHED,
            ca_state: states.get(usize::from(buffer[1])).unwrap_or(&states[0]),
            rto_s: micros(8),
            mss: word(16),
            outstanding_segments: word(24),
            sacked_segments: word(28),
            lost_segments: word(32),
            resent_segments: word(36),
            srtt_s: micros(68),
            rttvar_s: micros(72),
            ssthresh_segments: Some(word(76)).filter(|&value| value < INFINITE_SSTHRESH),
            cwnd_segments: word(80),
            dupthresh: word(88),
            retransmitted_segments: word(100),
            pacing_rate_bps: 8.0 * long(104) as f64,
            acked_bytes: long(120) as i64,
            unsent_bytes: word(144),
            rtt_min_s: micros(148),
            delivery_rate_bps: 8.0 * long(160) as f64,
            receive_window_limited_s: long(176) as f64 / 1e6,
            duplicate_segments: recent(216),
            receive_window_bytes: recent(228),
            timeouts: recent(240).map(|_| u16::from_ne_bytes(at(&buffer, 240)).into()),
            ..InfoRow::default()
        };
        Ok(Self { state: buffer[0], sent: word(156), row })
    }

    pub fn is_closed(&self) -> bool {
        self.state == CLOSE
    }
}
