//! Asks the processor to fetch memory before it is needed.
//!
//! With a thousand connections open, their buffers outgrow the cache, and waiting for them costs
//! more than decoding does.

/// Start to load an item of up to 128 bytes, ready for writing if `TO_WRITE`. It need not exist.
#[inline(always)]
pub fn prefetch<const TO_WRITE: bool, T>(item: *const T) {
    for offset in [0, size_of::<T>() / 2, size_of::<T>() - 1] {
        line::<TO_WRITE>(item.addr().wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
fn line<const TO_WRITE: bool>(address: usize) {
    use std::arch::asm;
    // SAFETY: a prefetch changes no register or memory, and cannot fault on any address.
    unsafe {
        match TO_WRITE {
            true => {
                asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
            }
            false => {
                asm!("prefetcht0 [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
            }
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn line<const TO_WRITE: bool>(_: usize) {}
