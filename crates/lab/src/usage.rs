//! What a process holds and has used, from `/proc`.

use crate::sys;
use std::fs;

/// Each method reads the present value, and panics if the process is gone.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    id: u32,
}

impl Usage {
    pub fn of(id: u32) -> Self {
        Self { id }
    }

    pub fn rss_bytes(self) -> u64 {
        self.status("VmRSS:") * 1024
    }

    pub fn peak_rss_bytes(self) -> u64 {
        self.status("VmHWM:") * 1024
    }

    pub fn threads(self) -> usize {
        self.status("Threads:") as usize
    }

    pub fn descriptors(self) -> usize {
        let path = format!("/proc/{}/fd", self.id);
        fs::read_dir(&path).unwrap_or_else(|error| panic!("{path}: {error}")).count()
    }

    /// User and system time of all threads, and of the children it waited for, to about 10 ms.
    pub fn cpu_seconds(self) -> f64 {
        let stat = self.read("stat");
        // The name may hold spaces; after it, utime, stime, cutime and cstime are fields 12 to 15.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: f64 = fields.skip(11).take(4).filter_map(|text| text.parse::<f64>().ok()).sum();
        ticks / sys::clock_ticks_per_second()
    }

    fn status(self, key: &str) -> u64 {
        let status = self.read("status");
        let value = status.lines().find_map(|line| line.strip_prefix(key));
        value
            .and_then(|value| value.split_whitespace().next()?.parse().ok())
            .unwrap_or_else(|| panic!("process {} has no {key} It may have ended", self.id))
    }

    fn read(self, file: &str) -> String {
        let path = format!("/proc/{}/{file}", self.id);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
    }
}
