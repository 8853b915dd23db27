//! A watch and its events in words.

use jiff::tz::TimeZone;
use model::{
    Directions,
    text::counted,
    units::{format_count, format_percent, format_rate, format_size, format_time},
    watch::{EventKind, Watch, WatchEvent, WatchMethod, WatchedPath},
};

/// Local, to the tenth of a second.
pub fn clock_time(event: &WatchEvent) -> String {
    TimeZone::system().to_datetime(event.time).strftime("%Y-%m-%d %H:%M:%S%.1f").to_string()
}

pub fn direction(event: &WatchEvent) -> Option<&'static str> {
    event.direction.map(|way| if way == Directions::Both { "both ways" } else { way.name() })
}

/// A change of route has none.
pub fn length(event: &WatchEvent) -> Option<String> {
    let time = format_time(event.seconds);
    (event.kind != EventKind::Route).then(|| match (event.ongoing, event.became_normal) {
        (true, _) => format!("{time} so far"),
        (_, true) => format!("{time}, and now taken as normal"),
        _ => time,
    })
}

pub fn depth(event: &WatchEvent) -> String {
    let against = |value: Option<f64>, normal: Option<f64>, show: fn(f64) -> String| {
        Some(format!("{} in place of {}", show(value?), show(normal?)))
    };
    let words = match event.kind {
        EventKind::Outage if event.server_down == Some(true) => {
            Some("the host answered, but not its server".into())
        }
        EventKind::Outage => Some("no probe got through".into()),
        EventKind::Loss => event
            .loss_percent
            .map(|percent| format!("{} of the probes lost", format_percent(percent))),
        EventKind::Latency => {
            against(event.round_trip_seconds, event.normal_round_trip_seconds, format_time)
                .map(|times| format!("a round trip of {times}"))
        }
        EventKind::Rate => {
            against(event.bits_per_second, event.normal_bits_per_second, format_rate)
        }
        EventKind::Route => (event.hop.zip(event.from).zip(event.to))
            .map(|((hop, from), to)| format!("hop {hop} is now {to} in place of {from}")),
    };
    words.unwrap_or_default()
}

pub fn event_words(event: &WatchEvent) -> String {
    let name = match event.kind {
        EventKind::Latency => "raised latency",
        EventKind::Rate => "lower rate",
        EventKind::Route => "changed route",
        kind => kind.name(),
    };
    let way = direction(event).map(|way| format!(" ({way})")).unwrap_or_default();
    let length = length(event).map(|length| format!(" for {length}")).unwrap_or_default();
    format!("{}  {}  {}{way}{length}: {}", clock_time(event), event.target, name, depth(event))
}

/// What is normal for a path, as far as that is known.
fn normal(path: &WatchedPath) -> Option<String> {
    let rate = |rate: Option<f64>, is_lower_bound, way| {
        let bound = if is_lower_bound == Some(true) { "at least " } else { "" };
        rate.map(|rate| format!("{bound}{} {way}", format_rate(rate)))
    };
    let parts = [
        path.round_trip_seconds.map(|seconds| format!("a round trip of {}", format_time(seconds))),
        rate(path.up_bits_per_second, path.up_is_lower_bound, "up"),
        rate(path.down_bits_per_second, path.down_is_lower_bound, "down"),
    ];
    parts.into_iter().flatten().reduce(|all, next| format!("{all}, {next}"))
}

pub fn learned_line(path: &WatchedPath) -> String {
    format!("Normal for {}: {}", path.target, normal(path).unwrap_or_default())
}

fn path_line(watch: &Watch, path: &WatchedPath) -> String {
    let Some(method) = path.method else { return format!("{}: never reached.", path.target) };
    let count = |kind: EventKind| {
        let events =
            watch.events.iter().filter(|one| one.kind == kind && one.target == path.target);
        let noun = match kind {
            EventKind::Outage => "outage".into(),
            EventKind::Route => "route change".into(),
            _ => format!("{} event", kind.name()),
        };
        Some(events.count() as u64).filter(|count| *count > 0).map(|count| counted(count, &noun))
    };
    let events =
        EventKind::ALL.into_iter().filter_map(count).reduce(|all, next| format!("{all}, {next}"));
    let probe = match method {
        WatchMethod::Goodput => "probe",
        WatchMethod::Ping => "ping",
        WatchMethod::Connect => "handshake",
    };
    format!(
        "{}: {}; {} of {} lost.{}",
        path.target,
        events.unwrap_or("no event".into()),
        format_count(path.lost),
        counted(path.probes, probe),
        normal(path).map(|normal| format!(" Normal: {normal}.")).unwrap_or_default()
    )
}

/// Several lines, without a final line break.
pub fn summary(watch: &Watch) -> String {
    let [sent, received] = [watch.sent_bytes, watch.received_bytes].map(format_size);
    let mut lines = vec![format!(
        "Watched for {}, with {sent} sent and {received} received.",
        format_time(watch.seconds)
    )];
    lines.extend(watch.paths.iter().map(|path| path_line(watch, path)));
    if watch.omitted_events > 0 {
        lines.push(format!(
            "The counts leave out the {} before those.",
            counted(watch.omitted_events, "event")
        ));
    }
    lines
        .extend((!watch.finished).then(|| "The watch is still running, or was killed.".to_owned()));
    lines.join("\n")
}
