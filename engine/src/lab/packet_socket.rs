//! The middlebox's socket, on which it hears and sends the hosts' frames.
//!
//! It receives through a ring in shared memory, whose size, unlike a socket's buffer, no setting of
//! the host limits. A virtio header goes before each frame, and describes its offloads.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{SOL_PACKET, c_int};
use socket2::Socket;

use super::frame::{CHECKSUM, Packet};
use super::system::{self, ZEROS, checked, option, set_option};
use crate::segment::CWR;
use crate::sim::frames::ETHERNET_BYTES;
use crate::time::{Nanos, SECOND};

/// A slot has room for the kernel's own header and a frame's headers. The rest is cut off.
const SLOT_BYTES: usize = 256;
const SLOTS: usize = 8192;
/// A whole number of pages of any size.
const BLOCK_BYTES: usize = 1 << 16;

/// Of `struct virtio_net_hdr` in linux/virtio_net.h.
const VIRTIO_BYTES: usize = 10;
const NEEDS_CHECKSUM: u8 = 1;
const GSO_TCP_V4: u8 = 1;
const GSO_TCP_V6: u8 = 4;
const GSO_ECN: u8 = 0x80;

pub struct Received {
    /// In Unix time.
    pub time: Nanos,
    /// The beginning of the frame.
    pub data: Vec<u8>,
    pub wire_len: u32,
    /// The size of the segments to cut it into, if its host has left that or its checksum to us.
    pub offloaded: Option<u32>,
}

pub struct PacketSocket {
    socket: Socket,
    ring: *mut u8,
    next: usize,
}

impl PacketSocket {
    pub fn new(socket: Socket) -> io::Result<Self> {
        let bytes = SLOTS * SLOT_BYTES;
        let layout = [BLOCK_BYTES, bytes / BLOCK_BYTES, SLOT_BYTES, SLOTS].map(|n| n as u32);
        let version = libc::tpacket_versions::TPACKET_V2 as c_int;
        set_option(&socket, SOL_PACKET, libc::PACKET_VERSION, version)?;
        for name in [libc::PACKET_IGNORE_OUTGOING, libc::PACKET_QDISC_BYPASS, libc::PACKET_VNET_HDR]
        {
            set_option(&socket, SOL_PACKET, name, 1 as c_int)?;
        }
        set_option(&socket, SOL_PACKET, libc::PACKET_RX_RING, layout)?;
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, socket.as_raw_fd());
        // SAFETY: a new mapping, at an address of the kernel's choice.
        match unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file, 0) }
        {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            ring => Ok(Self { socket, ring: ring.cast(), next: 0 }),
        }
    }

    pub fn receive(&mut self) -> Option<Received> {
        // SAFETY: the slot lies in the mapping and begins with its status. While that says
        // TP_STATUS_USER the kernel leaves the slot alone, and its header places the frame in it,
        // behind the virtio header.
        let (header, virtio, data) = unsafe {
            let slot = self.ring.add(self.next * SLOT_BYTES);
            let status = AtomicU32::from_ptr(slot.cast());
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                return None;
            }
            let header = slot.cast::<libc::tpacket2_hdr>().read();
            let start = slot.add(header.tp_mac.into());
            let virtio = start.sub(VIRTIO_BYTES).cast::<[u8; VIRTIO_BYTES]>().read();
            let data = std::slice::from_raw_parts(start, header.tp_snaplen as usize).to_vec();
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
            (header, virtio, data)
        };
        self.next = (self.next + 1) % SLOTS;
        let mss = match u16::from_ne_bytes([virtio[4], virtio[5]]) {
            0 => header.tp_len,
            mss => mss.into(),
        };
        Some(Received {
            time: Nanos::from(header.tp_sec) * SECOND + Nanos::from(header.tp_nsec),
            data,
            wire_len: header.tp_len,
            offloaded: (virtio[0] & NEEDS_CHECKSUM != 0).then_some(mss),
        })
    }

    /// `mss` is the size of the segments, if the packet has been joined from several.
    pub fn send(&self, interface: i32, packet: &Packet, mss: Option<u32>) -> io::Result<()> {
        let (body, mut virtio) = (&packet.body, [0; VIRTIO_BYTES]);
        if let Some(mss) = mss {
            let kind = if body.is_v6() { GSO_TCP_V6 } else { GSO_TCP_V4 };
            (virtio[0], virtio[1]) =
                (NEEDS_CHECKSUM, kind | if body.has_flag(CWR) { GSO_ECN } else { 0 });
            let fields = [body.head.len(), mss as usize, body.tcp_start(), CHECKSUM];
            virtio[2..].copy_from_slice(fields.map(|n| (n as u16).to_ne_bytes()).as_flattened());
        }
        let payload = &ZEROS[..ETHERNET_BYTES + packet.header.bytes as usize - body.head.len()];
        let mut parts = [&virtio[..], &body.head, payload].map(io::IoSlice::new);
        // SAFETY: zeros are a valid address and message, an `IoSlice` is an `iovec`, and the kernel
        // reads just the lengths that it is given.
        let result = unsafe {
            let (mut to, mut message): (libc::sockaddr_ll, libc::msghdr) = std::mem::zeroed();
            (to.sll_family, to.sll_ifindex) = (libc::AF_PACKET as u16, interface);
            (message.msg_name, message.msg_namelen) = ((&raw mut to).cast(), size_of_val(&to) as _);
            (message.msg_iov, message.msg_iovlen) = (parts.as_mut_ptr().cast(), parts.len() as _);
            libc::sendmsg(self.socket.as_raw_fd(), &message, 0)
        };
        checked(result).map(drop)
    }

    /// The frames that have found the ring full.
    pub fn overflows(&self) -> io::Result<u64> {
        let mut counts = [0; size_of::<libc::tpacket_stats>()];
        option(&self.socket, SOL_PACKET, libc::PACKET_STATISTICS, &mut counts)?;
        let [_, _, _, _, drops @ ..] = counts;
        Ok(u32::from_ne_bytes(drops).into())
    }

    /// Return when a frame has come, or after `most`, which is under a second.
    pub fn wait(&self, most: Nanos) {
        system::wait_for(&self.socket, libc::POLLIN, most);
    }
}

impl Drop for PacketSocket {
    fn drop(&mut self) {
        // SAFETY: frames are copied out, so nothing points into the ring.
        unsafe { libc::munmap(self.ring.cast(), SLOTS * SLOT_BYTES) };
    }
}
