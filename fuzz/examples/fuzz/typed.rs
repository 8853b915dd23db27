//! What a user can type: units, targets, settings and the drop-ins' flags.

use crate::{Target, texts};
use goodput::fuzzing;
use model::{
    Plan,
    settings::{SETTINGS, Settings},
    units,
};
use std::{ffi::OsString, os::unix::ffi::OsStringExt};

pub const TARGETS: &[Target] = &[
    Target { name: "units", check: any_unit, seeds: amounts },
    Target { name: "target", check: target, seeds: targets },
    Target { name: "settings", check: settings, seeds: setting_lines },
    Target {
        name: "iperf3-flags",
        check: |input| fuzzing::iperf3_flags(&words(input)),
        seeds: || {
            texts(&[
                "-c nas -u -b 1M/10 -P 2 -t 5 -i .5 -l 1K -w 1M -O 1 -S 0x10 -J",
                "-s -1 -p 9 -B ::1%lo --server-bitrate-limit 1M/5",
                "-c nas -n 1G --bidir -A 0,1 --dscp ef --cport 9 --timestamps=%s",
            ])
        },
    },
    Target {
        name: "iperf2-flags",
        check: |input| fuzzing::iperf2_flags(&words(input)),
        seeds: || {
            texts(&[
                "-c nas -u -b 100pps -P 2 -t 5 -i .5 -l 1K -w 1M -S 0x10 -y C -r -L 9",
                "-s -u -B 239.1.1.1%lo -H 10.0.0.1 -e -f m",
                "-c nas -n 1G --full-duplex --trip-times -B [::1]:9 --bounceback=2",
            ])
        },
    },
    Target {
        name: "nuttcp-flags",
        check: |input| fuzzing::nuttcp_flags(&words(input)),
        seeds: || {
            texts(&[
                "-u -Ri10m/2 -N 2 -T5m -i -l1k -ws 1m -c0x10t -fparse nas",
                "-S -P 6000 --idle-data-timeout 1/2/3",
                "-r -F -n1g -R5kp -p6001 -M 1200 -Ia -b-1 -xc0 ::1",
            ])
        },
    },
];

/// Arguments need not be UTF-8.
fn words(input: &[u8]) -> Vec<OsString> {
    input.split(|byte| b" \0".contains(byte)).map(|word| OsString::from_vec(word.into())).collect()
}

fn amounts() -> Vec<Vec<u8>> {
    texts(&["2.5Gbit", "100M", "64KiB", "1MB", "250ms", "1.5m", "0.1%", "AF41", "ef", "0,2-3"])
}

/// What is accepted is within its range, and can be shown.
fn any_unit(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(rate) = units::parse_rate(&text) {
        units::format_rate(rate as f64);
    }
    if let Ok(size) = units::parse_size(&text) {
        units::format_size(size);
        units::format_count(size);
    }
    if let Ok(time) = units::parse_time(&text) {
        assert!(time <= units::MAX_TIME);
        units::format_time(time.as_secs_f64());
    }
    if let Ok(percent) = units::parse_percent(&text) {
        assert!((0.0..=100.0).contains(&percent));
        units::format_percent(percent);
    }
    let _ = units::parse_dscp(&text);
    assert!(!units::parse_cpus(&text).is_ok_and(|cpus| cpus.is_empty()));
}

fn targets() -> Vec<Vec<u8>> {
    texts(&[
        "nas:5201",
        "::1",
        "nuttcp://[fe80::1%eth0]:9",
        "sftp://a%40b:c@nas/x%20y",
        "https://h/p?q#f",
    ])
}

/// A target is shown in a form that reads back as itself, less its secrets.
fn target(input: &[u8]) {
    let Ok(target) = String::from_utf8_lossy(input).parse::<model::Target>() else { return };
    let shown = target.to_string();
    assert!(!shown.contains(char::is_control), "{shown:?}");
    assert_eq!(shown.parse(), Ok(model::Target { password: None, query: None, ..target }));
}

/// A target, then a setting on each line.
fn setting_lines() -> Vec<Vec<u8>> {
    let lines = SETTINGS.iter().map(|setting| format!("nas\n{} 1\nudp ", setting.name));
    lines.map(String::into_bytes).chain(targets()).collect()
}

/// Any plan that is accepted can be stored and read again.
fn settings(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.lines();
    let Some(Ok(target)) = lines.next().map(str::parse) else { return };
    let mut settings = Settings::default();
    for (name, value) in lines.filter_map(|line| line.split_once(' ')) {
        let _ = settings.set(name, value);
    }
    let Ok(request) = settings.request(target) else { return };
    let stored = serde_json::to_string(&request.plan).expect("a plan is JSON");
    let plan: Plan = serde_json::from_str(&stored).expect("a stored plan can be read");
    assert!((1..=Plan::MAX_STREAMS).contains(&plan.streams));
    assert_eq!(plan.amount_bytes(), request.plan.amount_bytes());
}
