//! Making the calling thread's sleeps as exact as the system allows.

/// Linux lets a sleep end 50 µs late by default, to group wake-ups.
#[cfg(linux_kernel)]
pub fn minimize_slack() {
    // SAFETY: the call takes no pointers. If it fails, sleeps are only less exact.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
}

#[cfg(not(linux_kernel))]
pub fn minimize_slack() {}

pub use system::{HighResolution, MIN_SLEEP, park, spin};

#[cfg(windows)]
#[path = "timer/windows.rs"]
mod system;

#[cfg(not(windows))]
mod system {
    use std::time::Duration;

    /// A sleep may end this much later than asked, however short it is.
    pub const MIN_SLEEP: Duration = Duration::ZERO;

    /// Like `thread::park_timeout`, it may return early. It may also overlook an `unpark` for
    /// some tens of milliseconds.
    pub fn park(time: Duration) {
        std::thread::park_timeout(time);
    }

    /// One turn of a busy wait.
    #[inline]
    pub fn spin() {
        std::hint::spin_loop();
    }

    /// While one exists, the process's timeouts are good to about a millisecond.
    pub struct HighResolution(());

    impl HighResolution {
        pub fn hold() -> Self {
            Self(())
        }
    }
}
