//! A cursor over a packet of which the capture may hold only the start.

use super::Skip;
use crate::capture::array;

#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The bytes that were captured.
    pub bytes: &'a [u8],
    /// The bytes that were on the wire: at least as many.
    pub len: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], wire_len: usize) -> Self {
        Self { bytes, len: wire_len.max(bytes.len()) }
    }

    /// A header that did not fit is the capture's doing only if the packet had room for it.
    #[inline(always)]
    fn missing(&self, count: usize) -> Skip {
        if count <= self.len { Skip::Truncated } else { Skip::Malformed }
    }

    #[inline(always)]
    pub fn peek<const N: usize>(&self) -> Result<&'a [u8; N], Skip> {
        self.bytes.first_chunk().ok_or_else(|| self.missing(N))
    }

    #[inline(always)]
    pub fn skip(&mut self, count: usize) -> Result<(), Skip> {
        self.bytes = self.bytes.get(count..).ok_or_else(|| self.missing(count))?;
        self.len -= count;
        Ok(())
    }

    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> Result<&'a [u8; N], Skip> {
        let header = self.peek()?;
        self.skip(N)?;
        Ok(header)
    }

    /// A header whose length is not fixed.
    pub fn take_slice(&mut self, count: usize) -> Result<&'a [u8], Skip> {
        let bytes = self.bytes;
        self.skip(count)?;
        Ok(&bytes[..count])
    }

    /// Believe a header's length over the frame's, which may include padding or be wrong.
    #[inline(always)]
    pub fn set_len(&mut self, len: usize) {
        self.bytes = &self.bytes[..len.min(self.bytes.len())];
        self.len = len;
    }
}

#[inline(always)]
pub fn be16(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes(array(bytes, at))
}

#[inline(always)]
pub fn be32(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(array(bytes, at))
}

pub fn le16(bytes: &[u8], at: usize) -> u16 {
    u16::from_le_bytes(array(bytes, at))
}

pub fn le32(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(array(bytes, at))
}
