//! The system calls for which neither the standard library nor socket2 has a safe form.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{SOL_PACKET, c_int};
use socket2::Socket;

use crate::time::{MICROSECOND, Nanos, SECOND};

/// A larger ring would leave the cache.
const RING_BYTES: usize = 4 << 20;
/// A sender's longest burst must fit.
const LEAST_SLOTS: usize = 256;
/// For the kernel's own header in a slot, and the Ethernet one.
const SLOT_HEADROOM: usize = 128;

fn checked(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

/// A socket of our own for one that the caller keeps open.
pub fn duplicate(descriptor: RawFd) -> io::Result<Socket> {
    // SAFETY: `Setup` requires that it is open.
    Ok(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into())
}

pub fn set_option<T>(socket: &Socket, level: c_int, name: c_int, value: T) -> io::Result<()> {
    let (pointer, size) = ((&raw const value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the kernel reads `size` bytes of `value`.
    let result = unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, size) };
    checked(result as isize).map(drop)
}

/// Fill `bytes` with an option, and return how many it has.
pub fn option(socket: &Socket, level: c_int, name: c_int, bytes: &mut [u8]) -> io::Result<usize> {
    let (pointer, mut size) = (bytes.as_mut_ptr().cast(), bytes.len() as libc::socklen_t);
    // SAFETY: the kernel writes at most `size` bytes.
    let result = unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, pointer, &mut size) };
    checked(result as isize).map(|_| size as usize)
}

/// Ask for exact timers, and to run soon after each wake-up. Says whether this thread got the
/// real-time priority that `ulimit -r` can allow. If not it asks for short turns, which need no
/// privilege, and which a kernel before 6.12 ignores.
pub fn be_prompt() -> bool {
    // SAFETY: these calls take numbers, and structures of numbers that give their own size.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        let mut usual: libc::sched_attr = std::mem::zeroed();
        libc::syscall(libc::SYS_sched_getattr, 0, &raw mut usual, size_of_val(&usual), 0);
        let set = |wanted: libc::sched_attr| {
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const wanted, 0) == 0
        };
        let (sched_policy, sched_priority) = (libc::SCHED_FIFO as u32, usual.sched_priority.max(1));
        let is_real_time = set(libc::sched_attr { sched_policy, sched_priority, ..usual });
        if !is_real_time {
            set(libc::sched_attr { sched_runtime: 100 * MICROSECOND as u64, ..usual });
        }
        is_real_time
    }
}

/// A packet socket that receives through a ring in shared memory. Unlike a socket's buffer, its
/// size is not limited by a setting of the host.
pub struct PacketSocket {
    socket: Socket,
    ring: *mut u8,
    slot_bytes: usize,
    slots: usize,
    next: usize,
}

impl PacketSocket {
    pub fn new(socket: Socket, largest_packet_bytes: usize) -> io::Result<Self> {
        // A block is a whole number of pages of any size, and of slots.
        let slot_bytes = (largest_packet_bytes.max(1500) + SLOT_HEADROOM).next_power_of_two();
        let block_bytes = slot_bytes.max(1 << 16);
        let slots = (RING_BYTES / slot_bytes).max(LEAST_SLOTS);
        let bytes = slots * slot_bytes;
        let layout = [block_bytes, bytes / block_bytes, slot_bytes, slots].map(|n| n as u32);
        let version = libc::tpacket_versions::TPACKET_V2 as c_int;
        set_option(&socket, SOL_PACKET, libc::PACKET_VERSION, version)?;
        set_option(&socket, SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, 1 as c_int)?;
        set_option(&socket, SOL_PACKET, libc::PACKET_QDISC_BYPASS, 1 as c_int)?;
        set_option(&socket, SOL_PACKET, libc::PACKET_RX_RING, layout)?;
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, socket.as_raw_fd());
        // SAFETY: a new mapping, at an address of the kernel's choice.
        match unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file, 0) }
        {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            ring => Ok(Self { socket, ring: ring.cast(), slot_bytes, slots, next: 0 }),
        }
    }

    /// The next frame, and the Unix time at which it arrived.
    pub fn receive(&mut self) -> Option<(Nanos, Vec<u8>)> {
        // SAFETY: the slot lies in the mapping and begins with its status. While that says
        // TP_STATUS_USER the kernel leaves the slot alone, and its header places the frame in it.
        unsafe {
            let slot = self.ring.add(self.next * self.slot_bytes);
            let status = AtomicU32::from_ptr(slot.cast());
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                return None;
            }
            let header = slot.cast::<libc::tpacket2_hdr>().read();
            let (start, length) = (slot.add(header.tp_mac.into()), header.tp_snaplen as usize);
            let frame = std::slice::from_raw_parts(start, length).to_vec();
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
            self.next = (self.next + 1) % self.slots;
            Some((Nanos::from(header.tp_sec) * SECOND + Nanos::from(header.tp_nsec), frame))
        }
    }

    pub fn send(&self, interface: i32, frame: &[u8]) -> io::Result<()> {
        // SAFETY: zeros are a valid address, and the kernel reads just the lengths that it is given.
        let result = unsafe {
            let mut to: libc::sockaddr_ll = std::mem::zeroed();
            (to.sll_family, to.sll_ifindex) = (libc::AF_PACKET as u16, interface);
            let (file, size) = (self.socket.as_raw_fd(), size_of_val(&to) as libc::socklen_t);
            libc::sendto(file, frame.as_ptr().cast(), frame.len(), 0, (&raw const to).cast(), size)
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
        let mut file =
            libc::pollfd { fd: self.socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: most as _ };
        // SAFETY: one descriptor and no signal mask. An interruption is only an early return.
        unsafe { libc::ppoll(&mut file, 1, &timeout, std::ptr::null()) };
    }
}

impl Drop for PacketSocket {
    fn drop(&mut self) {
        // SAFETY: frames are copied out, so nothing points into the ring.
        unsafe { libc::munmap(self.ring.cast(), self.slots * self.slot_bytes) };
    }
}
