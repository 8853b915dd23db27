//! The host's own settings and counters that bear on a rate, as far as Linux's files give them.

use model::{Core, Host};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Fewer of the kernel's ticks than this give no share worth reporting.
const MIN_TICKS: u64 = 20;

/// Watches the host from now until [`Self::finish`].
#[derive(Debug, Clone)]
pub struct HostWatch {
    root: PathBuf,
    quota: Option<Quota>,
    before: Counters,
}

#[derive(Debug, Clone)]
struct Quota {
    group: PathBuf,
    percent: u32,
}

#[derive(Debug, Clone, Default)]
struct Counters {
    /// Each core's ticks in soft interrupts, and in all.
    ticks: Vec<(u64, u64)>,
    backlog_drops: Option<u64>,
    /// The quota's periods in which it ran out, and all of them.
    periods: Option<(u64, u64)>,
}

pub(crate) fn text(path: impl AsRef<Path>) -> String {
    cfg!(linux_kernel).then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
}

fn field(text: &str, index: usize) -> Option<u64> {
    text.split_whitespace().nth(index)?.parse().ok()
}

fn percent(part: u64, whole: u64) -> Option<u32> {
    part.saturating_mul(100).checked_div(whole)?.try_into().ok()
}

/// How much a part grew, as a share of how much its whole did.
fn grown_percent(before: (u64, u64), after: (u64, u64), min_whole: u64) -> Option<u32> {
    let whole = after.1.checked_sub(before.1).filter(|whole| *whole >= min_whole)?;
    percent(after.0.checked_sub(before.0)?, whole)
}

impl HostWatch {
    pub fn start() -> Self {
        Self::under("/".into())
    }

    fn under(root: PathBuf) -> Self {
        let mut watch = Self { quota: quota(&root), root, before: Counters::default() };
        watch.before = watch.counters();
        watch
    }

    fn counters(&self) -> Counters {
        let core = |line: &str| {
            line.strip_prefix("cpu")?.chars().next().filter(char::is_ascii_digit)?;
            // The two fields after these count a guest's time again.
            Some((field(line, 7)?, (1..=8).filter_map(|index| field(line, index)).sum()))
        };
        let dropped = |line: &str| u64::from_str_radix(line.split(' ').nth(1)?, 16).ok();
        let periods = |quota: &Quota| {
            let stat = text(quota.group.join("cpu.stat"));
            let named = |name| field(stat.lines().find_map(|line| line.strip_prefix(name))?, 0);
            named("nr_throttled ").zip(named("nr_periods "))
        };
        let backlogs = text(self.root.join("proc/net/softnet_stat"));
        Counters {
            ticks: text(self.root.join("proc/stat")).lines().filter_map(core).collect(),
            backlog_drops: backlogs.lines().filter_map(dropped).reduce(u64::saturating_add),
            periods: self.quota.as_ref().and_then(periods),
        }
    }

    pub fn finish(&self) -> Host {
        let (before, after) = (&self.before, self.counters());
        let limit = |name| field(&text(self.root.join("proc/sys/net/ipv4").join(name)), 2);
        let cores = before.ticks.iter().zip(&after.ticks);
        Host {
            system: std::env::consts::OS.into(),
            max_receive_buffer_bytes: limit("tcp_rmem"),
            max_send_buffer_bytes: limit("tcp_wmem"),
            softirq_percent: cores.filter_map(|(a, b)| grown_percent(*a, *b, MIN_TICKS)).max(),
            backlog_drops: (before.backlog_drops.zip(after.backlog_drops))
                .and_then(|(before, after)| after.checked_sub(before)),
            cpu_quota_percent: self.quota.as_ref().map(|quota| quota.percent),
            throttled_percent: (before.periods.zip(after.periods))
                .and_then(|(before, after)| grown_percent(before, after, 2)),
        }
    }
}

/// The smallest quota of this process's control group and those above it, in either version.
fn quota(root: &Path) -> Option<Quota> {
    let of_group = |group: PathBuf| {
        let mut limit = text(group.join("cpu.max"));
        if limit.is_empty() {
            limit = text(group.join("cpu.cfs_quota_us")) + &text(group.join("cpu.cfs_period_us"));
        }
        Some(Quota { percent: percent(field(&limit, 0)?, field(&limit, 1)?)?, group })
    };
    let of_line = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let mount = match controllers {
            "" => "sys/fs/cgroup",
            _ => controllers.split(',').any(|name| name == "cpu").then_some("sys/fs/cgroup/cpu")?,
        };
        let groups = Path::new(path).ancestors().map(|group| root.join(mount).join(group));
        groups.filter_map(of_group).min_by_key(|quota| quota.percent)
    };
    text(root.join("proc/self/cgroup")).lines().find_map(of_line)
}

/// The core that runs the calling thread.
pub fn current_core() -> Option<Core> {
    core_under(Path::new("/"))
}

fn core_under(root: &Path) -> Option<Core> {
    // The thread's name may hold anything. The 39th field is the 37th after it.
    let number = field(text(root.join("proc/thread-self/stat")).rsplit_once(')')?.1, 36)?;
    let folder = root.join(format!("sys/devices/system/cpu/cpu{number}"));
    let node = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok();
    let clock = |name| text(folder.join("cpufreq").join(name));
    let kilohertz = field(&clock("scaling_cur_freq"), 0).zip(field(&clock("cpuinfo_max_freq"), 0));
    Some(Core {
        number: number.try_into().ok()?,
        numa_node: fs::read_dir(&folder).into_iter().flatten().flatten().find_map(node),
        governor: clock("scaling_governor").split_whitespace().next().map(Into::into),
        frequency_percent: kilohertz.and_then(|(now, most)| percent(now, most)),
    })
}

#[cfg(all(test, linux_kernel))]
pub(crate) mod tests {
    use super::*;

    pub fn write(root: &Path, files: &[(&str, &str)]) {
        for (name, content) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), content).unwrap();
        }
    }

    #[test]
    fn counters_are_of_the_test_and_the_quota_is_the_smallest_above_the_process() {
        for (cgroup, mount, quota, none) in [
            ("0::/pod/box\n", "", &[("cpu.max", "50000 100000\n")][..], ("cpu.max", "max 100000")),
            (
                "4:memory:/x\n1:cpu,cpuacct:/pod/box\n",
                "cpu/",
                &[("cpu.cfs_quota_us", "50000\n"), ("cpu.cfs_period_us", "100000\n")],
                ("cpu.cfs_quota_us", "-1\n"),
            ),
        ] {
            let root = tempfile::tempdir().unwrap();
            let (root, group) =
                (root.path(), root.path().join(format!("sys/fs/cgroup/{mount}pod")));
            write(&group, quota);
            write(&group.join("box"), &[none]);
            let count = |stat, backlogs, periods| {
                write(root, &[("proc/stat", stat), ("proc/net/softnet_stat", backlogs)]);
                write(&group, &[("cpu.stat", periods)]);
            };
            let limit = ("proc/sys/net/ipv4/tcp_rmem", "4096\t131072\t6291456\n");
            write(root, &[("proc/self/cgroup", cgroup), limit]);
            count(
                "cpu  9 9 9 9 9 9 9 9\ncpu0 5 0 5 90 0 0 0 0 0 0\ncpu1 5 0 5 90 0 0 7 0 0 0\n",
                "00000100 0000000a 00000000\n00000100 00000001 00000000\n",
                "nr_periods 10\nnr_throttled 10\n",
            );
            let watch = HostWatch::under(root.into());
            count(
                "cpu  9 9 9 9 9 9 999 9\ncpu0 55 0 5 140 0 0 0 0 0 0\ncpu1 5 0 10 90 0 0 102 0 0 0\n",
                "00000900 0000001a 00000000\n00000900 00000002 00000000\n",
                "nr_periods 30\nnr_throttled 25\n",
            );
            let expected = Host {
                system: std::env::consts::OS.into(),
                max_receive_buffer_bytes: Some(6_291_456),
                max_send_buffer_bytes: None,
                softirq_percent: Some(95),
                backlog_drops: Some(17),
                cpu_quota_percent: Some(50),
                throttled_percent: Some(75),
            };
            assert_eq!(watch.finish(), expected, "{cgroup}");
        }
    }

    #[test]
    fn a_core_has_its_node_governor_and_clock() {
        let root = tempfile::tempdir().unwrap();
        let stat = format!("7 (a) b) R {}12 0 0", "0 ".repeat(35));
        write(root.path(), &[("proc/thread-self/stat", &stat)]);
        let files = [
            ("node1/cpulist", "8-15"),
            ("cpufreq/scaling_governor", "powersave\n"),
            ("cpufreq/scaling_cur_freq", "1200000\n"),
            ("cpufreq/cpuinfo_max_freq", "3000000\n"),
        ];
        write(&root.path().join("sys/devices/system/cpu/cpu12"), &files);
        let (governor, frequency_percent) = (Some("powersave".into()), Some(40));
        let expected = Core { number: 12, numa_node: Some(1), governor, frequency_percent };
        assert_eq!(core_under(root.path()), Some(expected));
    }

    #[test]
    fn a_pinned_thread_is_on_its_core() {
        let number = current_core().unwrap().number;
        crate::cpu::pin_thread(number as usize).unwrap();
        assert_eq!(current_core().unwrap().number, number);
    }
}
