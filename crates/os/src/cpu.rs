//! CPU time and affinity of the calling thread.

use std::{
    ops::{Add, Sub},
    time::Duration,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct CpuTime {
    pub user: Duration,
    pub system: Duration,
}

impl CpuTime {
    pub fn total(&self) -> Duration {
        self.user + self.system
    }
}

impl Add for CpuTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { user: self.user + other.user, system: self.system + other.system }
    }
}

impl Sub for CpuTime {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
        }
    }
}

/// How long the calling thread has been ready to run but without a CPU, where Linux says so.
pub fn thread_waiting_time() -> Option<Duration> {
    cfg!(unix).then_some(())?;
    let fields = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(Duration::from_nanos(fields.split(' ').nth(1)?.parse().ok()?))
}

/// How many cores this process may use.
pub fn cores() -> Option<u32> {
    // Finding out reads several files, and the answer is needed at the end of every test.
    static CORES: std::sync::OnceLock<Option<u32>> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().ok().map(|n| n.get() as u32))
}

#[cfg(linux_kernel)]
pub(crate) use system::keep_thread_to;
#[cfg(windows)]
pub(crate) use system::{charge_thread, time_of_child, time_of_thread};
pub use system::{pin_thread, thread_time};

#[cfg(linux_kernel)]
mod system {
    use super::CpuTime;
    use std::{io, mem, time::Duration};

    /// `libc` lacks it for Android.
    const RUSAGE_THREAD: libc::c_int = 1;

    /// A thread's own time, so that a server's tests are not charged for each other.
    pub fn thread_time() -> Option<CpuTime> {
        let duration =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        // SAFETY: all zeroes is a valid rusage, which the call fills.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            (libc::getrusage(RUSAGE_THREAD, &mut usage) == 0).then_some(usage)
        }?;
        Some(CpuTime { user: duration(usage.ru_utime), system: duration(usage.ru_stime) })
    }

    pub fn pin_thread(cpu: usize) -> io::Result<()> {
        keep_thread_to(&[cpu])
    }

    pub fn keep_thread_to(cpus: &[usize]) -> io::Result<()> {
        if cpus.iter().any(|cpu| *cpu >= 8 * size_of::<libc::cpu_set_t>()) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // SAFETY: all zeroes is the empty set, and each CPU is within it.
        let result = unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            cpus.iter().for_each(|cpu| libc::CPU_SET(*cpu, &mut set));
            libc::sched_setaffinity(0, size_of_val(&set), &set)
        };
        crate::sys::check(result as isize).map(drop)
    }
}

#[cfg(windows)]
#[path = "cpu/windows.rs"]
mod system;

#[cfg(target_os = "macos")]
#[path = "cpu/macos.rs"]
mod system;

#[cfg(not(any(linux_kernel, windows, target_os = "macos")))]
mod system {
    use std::io;

    pub fn thread_time() -> Option<super::CpuTime> {
        None
    }

    pub fn pin_thread(_: usize) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
