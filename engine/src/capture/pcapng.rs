//! The pcapng format (draft-ietf-opsawg-pcapng).

use super::drops::Drops;
use super::{Description, Endian, Error, Frame, MAX_RECORD_BYTES, Source, take};
use crate::time::{LATEST, Nanos, SECOND};

pub const MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

const SECTION_HEADER: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const STATISTICS: u32 = 5;
const ENHANCED_PACKET: u32 = 6;
/// Journal entries, Sysdig's events and custom blocks, to which Wireshark gives frame numbers.
/// It gives none to the blocks in which Apple describes processes.
const NUMBERED: [u32; 6] = [9, 0x204, 0x216, 0x221, 0x0bad, 0x4000_0bad];

/// Options of a packet block.
const FLAGS: u16 = 2;
const DROP_COUNT: u16 = 4;
/// In the flags.
const DIRECTION: u32 = 0x3;
/// Options of a statistics block: `isb_ifdrop` and `isb_osdrop`.
const DROP_COUNTERS: [u16; 2] = [5, 7];

const MAX_INTERFACES: usize = 1 << 16;

struct Interface {
    link_type: u16,
    ticks_per_second: u128,
    /// The length of a tick if it is a whole number of nanoseconds, which saves a division.
    tick: Option<u64>,
    offset_s: i64,
    packets: u64,
    drops: Drops,
}

impl Interface {
    #[inline(always)]
    fn time(&self, ticks: u64) -> Nanos {
        let nanos = match self.tick {
            Some(tick) => u128::from(ticks) * u128::from(tick),
            None => u128::from(ticks) * SECOND as u128 / self.ticks_per_second,
        };
        (nanos as i128 + i128::from(self.offset_s) * i128::from(SECOND)).clamp(0, LATEST.into())
            as Nanos
    }
}

#[derive(Default)]
pub struct Section {
    endian: Endian,
    interfaces: Vec<Interface>,
    /// Given to blocks that have no timestamp of their own.
    last_time: Nanos,
}

impl Section {
    /// Pass on the next frame, and the whole packet blocks that are buffered after it.
    #[inline]
    pub fn read_some(
        &mut self,
        source: &mut Source,
        description: &mut Description,
        mut take: impl FnMut(&Frame),
    ) -> Result<bool, Error> {
        let Some(frame) = self.next_frame(source, description)? else { return Ok(false) };
        take(&frame);
        let (whole, mut rest) = (source.buffered().len(), source.buffered());
        // The next call starts at any other block, and says what is wrong with a bad one.
        while let Some((body, after)) = self.split_packet(rest)
            && let Ok(frame) = self.packet(ENHANCED_PACKET, body, description)
        {
            take(&frame);
            rest = after;
        }
        source.take(whole - rest.len());
        Ok(true)
    }

    /// The body of an enhanced packet block at the start of `bytes`, and what follows the block.
    #[inline(always)]
    fn split_packet<'b>(&self, bytes: &'b [u8]) -> Option<(&'b [u8], &'b [u8])> {
        let header: &[u8; 8] = bytes.first_chunk()?;
        let length = self.endian.u32(header, 4) as usize;
        let (block, after) = bytes.split_at_checked(length)?;
        let (body, closing) = block.get(8..)?.split_last_chunk::<4>()?;
        let is_sound = *closing == header[4..] && length.is_multiple_of(4);
        (is_sound && self.endian.u32(header, 0) == ENHANCED_PACKET).then_some((body, after))
    }

    fn next_frame<'s>(
        &mut self,
        source: &'s mut Source,
        description: &mut Description,
    ) -> Result<Option<Frame<'s>>, Error> {
        loop {
            let at = source.position();
            let corrupt = |cause| Error::Corrupt { at, cause };
            let Some((kind, length)) = self.block_header(source)? else { return Ok(None) };
            if matches!(kind, ENHANCED_PACKET | OBSOLETE_PACKET | SIMPLE_PACKET) {
                let body = self.take_body(source, length)?;
                return self.packet(kind, body, description).map(Some).map_err(corrupt);
            }
            let body = self.take_body(source, length)?;
            match kind {
                SECTION_HEADER => self.start(body, description),
                INTERFACE => self.add_interface(body, description),
                STATISTICS => self.note_statistics(body, description),
                _ if NUMBERED.contains(&kind) => {
                    let time = self.last_time;
                    let frame = Frame {
                        time,
                        is_timed: false,
                        link_type: None,
                        interface: 0,
                        wire_len: 0,
                        data: &[],
                    };
                    return Ok(Some(frame));
                }
                _ => Ok(()),
            }
            .map_err(corrupt)?;
        }
    }

    /// The type and length of the next block. A section header also sets the byte order.
    fn block_header(&mut self, source: &mut Source) -> Result<Option<(u32, usize)>, Error> {
        let at = source.position();
        let header = source.peek(12)?;
        if header.len() < 12 {
            return if header.is_empty() { Ok(None) } else { Err(Error::CutOff { at }) };
        }
        if header.starts_with(&MAGIC) {
            self.endian.big = match header[8..] {
                [0x1a, 0x2b, 0x3c, 0x4d] => true,
                [0x4d, 0x3c, 0x2b, 0x1a] => false,
                _ => return Err(Error::Corrupt { at, cause: "a section has no byte-order mark" }),
            };
        }
        let length = self.endian.u32(header, 4) as usize;
        if !(12..=MAX_RECORD_BYTES).contains(&length) {
            return Err(Error::Corrupt { at, cause: "a block is under 12 bytes or over 16 MiB" });
        }
        Ok(Some((self.endian.u32(header, 0), length.next_multiple_of(4))))
    }

    fn take_body<'s>(&self, source: &'s mut Source, length: usize) -> Result<&'s [u8], Error> {
        let at = source.position();
        let block = take(source, length)?;
        if block[4..8] != block[length - 4..] {
            return Err(Error::Corrupt { at, cause: "a block's two lengths differ" });
        }
        Ok(&block[8..length - 4])
    }

    #[inline(always)]
    fn packet<'b>(
        &mut self,
        kind: u32,
        body: &'b [u8],
        description: &mut Description,
    ) -> Result<Frame<'b>, &'static str> {
        let endian = self.endian;
        let header_bytes = if kind == SIMPLE_PACKET { 4 } else { 20 };
        let (header, data) =
            body.split_at_checked(header_bytes).ok_or("a packet block is too short")?;
        let mut interface = match kind {
            ENHANCED_PACKET => endian.u32(header, 0),
            OBSOLETE_PACKET => endian.u16(header, 0).into(),
            _ => 0,
        };
        let described = self.interfaces.get_mut(interface as usize);
        let described = described.ok_or("a packet names an interface that was not described")?;
        let wire_len = endian.u32(header, header_bytes - 4);
        let kept = if kind == SIMPLE_PACKET {
            data.len().min(wire_len as usize)
        } else {
            let [high, low] = [4, 8].map(|at| u64::from(endian.u32(header, at)));
            self.last_time = described.time(high << 32 | low);
            endian.u32(header, 12) as usize
        };
        let after = data.get(kept.next_multiple_of(4)..).filter(|_| kind != SIMPLE_PACKET);
        let data = data.get(..kept).ok_or("a packet is longer than its block")?;
        // The obsolete block has a field for its drops, in which all ones stand for "not known".
        let field = (kind == OBSOLETE_PACKET).then(|| endian.u16(header, 2));
        let mut drops = field.filter(|&count| count != u16::MAX).map(i64::from);
        for option in options(endian, after.unwrap_or_default()) {
            match option {
                (FLAGS, value @ [_, _, _, _]) => {
                    interface |= (endian.u32(value, 0) & DIRECTION) << 16
                }
                (DROP_COUNT, value) => drops = count(endian, value).or(drops),
                _ => {}
            }
        }
        described.packets += 1;
        if let Some(count) = drops {
            description.add_drops(described.drops.on_packet(described.packets, count));
        }
        let link_type = Some(described.link_type);
        Ok(Frame {
            time: self.last_time,
            is_timed: kind != SIMPLE_PACKET,
            link_type,
            interface,
            wire_len,
            data,
        })
    }

    fn start(&mut self, body: &[u8], description: &mut Description) -> Result<(), &'static str> {
        let rest = body.get(16..).ok_or("a section header is too short")?;
        if self.endian.u16(body, 4) != 1 {
            return Err("the pcapng version is not 1");
        }
        self.interfaces.clear();
        if let Some((_, text)) = options(self.endian, rest).find(|&(code, _)| code == 1) {
            let text = String::from_utf8_lossy(text);
            description.comment.get_or_insert_with(|| text.trim_end_matches('\0').to_owned());
        }
        Ok(())
    }

    fn add_interface(
        &mut self,
        body: &[u8],
        description: &mut Description,
    ) -> Result<(), &'static str> {
        let rest = body.get(8..).ok_or("an interface block is too short")?;
        if self.interfaces.len() == MAX_INTERFACES {
            return Err("a section has over 65,536 interfaces");
        }
        let (mut ticks_per_second, mut offset_s) = (1_000_000u128, 0);
        for option in options(self.endian, rest) {
            match option {
                (9, &[resolution]) => {
                    let base: u128 = if resolution & 0x80 == 0 { 10 } else { 2 };
                    let ticks = base.checked_pow(u32::from(resolution & 0x7f));
                    ticks_per_second = ticks.ok_or("an impossible timestamp resolution")?;
                }
                (14, value) if value.len() == 8 => offset_s = self.endian.i64(value, 0),
                _ => {}
            }
        }
        let link_type = self.endian.u16(body, 0);
        description.add_link_type(link_type);
        let second = SECOND as u128;
        let whole = second.is_multiple_of(ticks_per_second);
        let tick = whole.then_some((second / ticks_per_second) as u64);
        let (packets, drops) = Default::default();
        self.interfaces.push(Interface {
            link_type,
            ticks_per_second,
            tick,
            offset_s,
            packets,
            drops,
        });
        Ok(())
    }

    fn note_statistics(
        &mut self,
        body: &[u8],
        description: &mut Description,
    ) -> Result<(), &'static str> {
        let rest = body.get(12..).ok_or("a statistics block is too short")?;
        let interface = self.interfaces.get_mut(self.endian.u32(body, 0) as usize);
        let Some(Interface { packets, drops, .. }) = interface else { return Ok(()) };
        for (code, value) in options(self.endian, rest) {
            let counter = DROP_COUNTERS.iter().position(|&each| each == code);
            if let (Some(counter), Some(count)) = (counter, count(self.endian, value)) {
                description.add_drops(drops.on_statistics(*packets, counter, count));
            }
        }
        Ok(())
    }
}

/// An option's count. Writers put all ones for one that they do not know.
fn count(endian: Endian, value: &[u8]) -> Option<i64> {
    (value.len() == 8).then(|| endian.i64(value, 0)).filter(|&count| count >= 0)
}

/// The code and value of each option, up to the first that does not fit.
fn options(endian: Endian, mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let header = rest.get(..4)?;
        let (code, length) = (endian.u16(header, 0), usize::from(endian.u16(header, 2)));
        let value = rest.get(4..4 + length).filter(|_| code != 0)?;
        rest = rest.get(4 + length.next_multiple_of(4)..).unwrap_or_default();
        Some((code, value))
    })
}
