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

    /// `None` once the process has ended, until it is waited for.
    pub fn peak_rss_bytes_if_alive(self) -> Option<u64> {
        Some(self.find_status("VmHWM:")? * 1024)
    }

    pub fn threads(self) -> usize {
        self.status("Threads:") as usize
    }

    /// Whether every thread is waiting for something other than a CPU.
    pub(crate) fn is_asleep(self) -> bool {
        let threads =
            fs::read_dir(format!("/proc/{}/task", self.id)).into_iter().flatten().flatten();
        let mut states =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
        states.all(|status| status.contains("State:\tS"))
    }

    pub fn descriptors(self) -> usize {
        let path = format!("/proc/{}/fd", self.id);
        fs::read_dir(&path).unwrap_or_else(|error| panic!("{path}: {error}")).count()
    }

    /// Copies of one socket count once.
    pub(crate) fn pipes_and_other_descriptors(self) -> (usize, usize) {
        let entries = fs::read_dir(format!("/proc/{}/fd", self.id)).into_iter().flatten().flatten();
        let mut targets: Vec<_> =
            entries.filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
        targets.sort();
        targets.dedup_by(|a, b| a == b && a.to_string_lossy().starts_with("socket:"));
        let pipes =
            targets.iter().filter(|target| target.to_string_lossy().starts_with("pipe:")).count();
        (pipes, targets.len() - pipes)
    }

    /// User and system time of all threads, and to about 10 ms of the children it waited for.
    pub fn cpu_seconds(self) -> f64 {
        let stat = self.read("stat");
        // The name may hold spaces; after it, cutime and cstime are fields 14 and 15.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: f64 = fields.skip(13).take(2).filter_map(|text| text.parse::<f64>().ok()).sum();
        sys::cpu_seconds(self.id) + ticks / sys::clock_ticks_per_second()
    }

    fn status(self, key: &str) -> u64 {
        self.find_status(key)
            .unwrap_or_else(|| panic!("process {} has no {key} It may have ended", self.id))
    }

    fn find_status(self, key: &str) -> Option<u64> {
        let status = self.read("status");
        let value = status.lines().find_map(|line| line.strip_prefix(key))?;
        value.split_whitespace().next()?.parse().ok()
    }

    fn read(self, file: &str) -> String {
        let path = format!("/proc/{}/{file}", self.id);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
    }
}
