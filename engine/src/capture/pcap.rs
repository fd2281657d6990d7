//! The classic pcap format (draft-ietf-opsawg-pcap).

use super::{Description, Endian, Error, Frame, MAX_RECORD_BYTES, Source, take};
use crate::time::{MICROSECOND, Nanos, SECOND};

const FILE_HEADER_BYTES: usize = 24;

pub struct Layout {
    endian: Endian,
    tick: Nanos,
    record_header_bytes: usize,
    link_type: u16,
}

impl Layout {
    pub fn from_magic(head: &[u8]) -> Option<Self> {
        let endian = Endian { big: *head.first()? == 0xa1 };
        let (tick, record_header_bytes) = match endian.u32(head.get(..4)?, 0) {
            0xa1b2_c3d4 => (MICROSECOND, 16),
            0xa1b2_3c4d => (1, 16),
            // Kuznetzov's patched libpcap, still found on some routers.
            0xa1b2_cd34 => (MICROSECOND, 24),
            _ => return None,
        };
        Some(Self { endian, tick, record_header_bytes, link_type: 0 })
    }

    /// Consume the file header and return its link type.
    fn read_header(&mut self, source: &mut Source) -> Result<u16, Error> {
        let at = source.position();
        let header = take(source, FILE_HEADER_BYTES)?;
        if self.endian.u16(header, 4) != 2 {
            return Err(Error::Corrupt { at, cause: "the pcap version is not 2" });
        }
        // The upper half describes the frame check sequence.
        self.link_type = self.endian.u32(header, 20) as u16;
        Ok(self.link_type)
    }

    /// Pass on the whole records that are buffered, after reading at least one.
    #[inline]
    pub fn read_some(
        &mut self,
        source: &mut Source,
        description: &mut Description,
        mut take: impl FnMut(&Frame),
    ) -> Result<bool, Error> {
        let start = source.position();
        // A file starts with a header, and files that were joined with `cat` have more.
        let head = source.peek(16)?;
        let is_header = start == 0 || head.get(8..16) == Some(&[0; 8]);
        if let Some(layout) = Self::from_magic(head).filter(|_| is_header) {
            *self = layout;
            description.add_link_type(self.read_header(source)?);
            if start == 0 {
                let first = source.peek(28)?.get(22..28);
                description.first_source = first.and_then(|address| address.try_into().ok());
            }
            return Ok(true);
        }
        let corrupt = |cause| Error::Corrupt { at: start, cause };
        let needed = match source.peek(16)? {
            [] => return Ok(false),
            head => match head.first_chunk() {
                Some(header) => self.header(header).map_err(corrupt)?.1,
                None => 16,
            },
        };
        if source.peek(needed)?.len() < needed {
            return Err(Error::CutOff { at: start });
        }
        let (whole, mut rest) = (source.buffered().len(), source.buffered());
        while let Some(header) = rest.first_chunk() {
            // The next call starts at this record, and says what is wrong with it.
            let Ok((time, length, wire_len)) = self.header(header) else { break };
            let Some((record, after)) = rest.split_at_checked(length) else { break };
            let data = &record[self.record_header_bytes..];
            take(&Frame {
                time,
                is_timed: true,
                link_type: Some(self.link_type),
                interface: 0,
                wire_len,
                data,
            });
            rest = after;
        }
        source.take(whole - rest.len());
        Ok(true)
    }

    /// A record's time, its length with this header, and the packet's length on the wire.
    #[inline(always)]
    fn header(&self, header: &[u8; 16]) -> Result<(Nanos, usize, u32), &'static str> {
        let field = |at| self.endian.u32(header, at);
        let (seconds, kept, wire_len) = (field(0), field(8) as usize, field(12));
        let fraction = Nanos::from(field(4)) * self.tick;
        if kept > MAX_RECORD_BYTES {
            Err("a record claims to be over 16 MiB long")
        } else if fraction > SECOND {
            // Not `>=`, as some writers round the fraction up to a whole second.
            Err("a record has an impossible timestamp")
        } else if kept == 0 && wire_len == 0 && (seconds == 0 || Self::from_magic(header).is_some())
        {
            Err("zeros stand in the place of a record")
        } else {
            Ok((
                Nanos::from(seconds) * SECOND + fraction,
                self.record_header_bytes + kept,
                wire_len,
            ))
        }
    }
}
