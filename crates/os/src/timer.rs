//! Making the calling thread's sleeps as exact as the system allows.

/// Linux lets a sleep end 50 µs late by default, to group wake-ups.
#[cfg(linux_kernel)]
pub fn sharpen() {
    // SAFETY: the call takes no pointers. If it fails, sleeps are only less exact.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
}

#[cfg(not(linux_kernel))]
pub fn sharpen() {}
