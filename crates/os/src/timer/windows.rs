//! A plain wait on Windows ends at a tick of its clock, 15.6 ms apart by default.

use std::{
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle},
    ptr, thread,
    time::Duration,
};
use windows_sys::Win32::{Media, System::Threading as threads};

/// Even a high-resolution timer fires only about every half millisecond.
pub const MIN_SLEEP: Duration = Duration::from_millis(1);

/// Two default ticks: Windows 11 ignores the wish for finer ones from a hidden window.
const PLAIN_WAIT_LATENESS: Duration = Duration::from_millis(32);

thread_local! {
    static TIMER: Option<OwnedHandle> = {
        let (flags, access) = (threads::CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, threads::TIMER_ALL_ACCESS);
        // SAFETY: the call needs neither pointer, and gives null or a handle that is ours alone.
        let timer = unsafe {
            HandleOrNull::from_raw_handle(threads::CreateWaitableTimerExW(ptr::null(), ptr::null(), flags, access))
        };
        timer.try_into().ok()
    };
}

pub fn park(time: Duration) {
    if time > PLAIN_WAIT_LATENESS {
        return thread::park_timeout(time - PLAIN_WAIT_LATENESS);
    }
    // In units of 100 ns; negative means from now.
    let due = -(time.as_nanos().div_ceil(100) as i64);
    let waited = TIMER.with(|timer| {
        // SAFETY: the handle is this thread's timer, and `due` outlives its call.
        timer.as_ref().map(OwnedHandle::as_raw_handle).is_some_and(|timer| unsafe {
            threads::SetWaitableTimer(timer, &due, 0, None, ptr::null(), 0) != 0
                && threads::WaitForSingleObject(timer, threads::INFINITE) == 0
        })
    });
    // Before Windows 10 version 1803 there is no such timer.
    if !waited {
        thread::park_timeout(time);
    }
}

/// Spins last up to a millisecond here, and must leave the core to other streams.
pub fn spin() {
    thread::yield_now();
}

pub struct HighResolution(());

impl HighResolution {
    pub fn hold() -> Self {
        // SAFETY: the call takes no pointers. If it fails, waits are only less exact.
        unsafe { Media::timeBeginPeriod(1) };
        Self(())
    }
}

impl Drop for HighResolution {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointers, and undoes the one in `hold`.
        unsafe { Media::timeEndPeriod(1) };
    }
}
