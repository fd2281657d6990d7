//! The system calls for which neither the standard library nor socket2 has a safe form.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use libc::c_int;
use socket2::Socket;

use crate::time::{MICROSECOND, Nanos};

/// Every payload in the lab.
pub static ZEROS: [u8; 2 << 20] = [0; 2 << 20];

pub fn checked(result: isize) -> io::Result<usize> {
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

/// Whether a blocking write would be woken now.
pub fn is_writable(socket: &Socket) -> bool {
    wait_for(socket, libc::POLLOUT, 0)
}

/// Wait for an event, for at most `most`, which is under a second. Says whether it has come.
pub fn wait_for(socket: &Socket, events: libc::c_short, most: Nanos) -> bool {
    let mut file = libc::pollfd { fd: socket.as_raw_fd(), events, revents: 0 };
    let timeout = libc::timespec { tv_sec: 0, tv_nsec: most as _ };
    // SAFETY: one descriptor and no signal mask. An interruption is only an early return.
    unsafe { libc::ppoll(&mut file, 1, &timeout, std::ptr::null()) > 0 }
}
