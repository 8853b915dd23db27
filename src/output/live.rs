//! A running test: a line for each interval and, on a terminal, a progress bar.

use super::{note, progress_bar::Bar, say};
use model::{
    Basis, Direction, Directions, ErrorCode, Event, Interval, IntervalEvent, LatencySource, Metric,
    Retry, Started, Workload,
    text::counted,
    units::{format_asked_size, format_percent, format_rate, format_time},
};
use std::sync::Mutex;

#[derive(Default)]
pub struct Live {
    bar: Option<Bar>,
    shows_intervals: bool,
}

impl Live {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::Queued { position } => Self::queued(*position),
            Event::Retrying(retry) => Self::retrying(retry),
            Event::Started(started) => {
                *self = Self::default();
                say(headline(started));
                *self = Self {
                    bar: Bar::on_terminal(&started.plan),
                    shows_intervals: started.plan.interval.is_some(),
                };
            }
            Event::Interval(interval) if self.shows_intervals => self.interval(interval),
            Event::Interval(_) => {}
            Event::Stalled { direction, seconds } => {
                let line = stall_line(*direction, *seconds);
                self.bar.as_ref().map_or_else(|| say(&line), |bar| bar.stall(&line));
            }
            Event::Finished(_) => *self = Self::default(),
        }
    }

    pub fn queued(position: u32) {
        note(queue_line(position));
    }

    /// Says each reason once, however long it lasts.
    pub fn retrying(retry: &Retry) {
        static SAID: Mutex<Option<ErrorCode>> = Mutex::new(None);
        let said = SAID.lock().map(|mut said| said.replace(retry.error_code));
        if said.is_ok_and(|said| said != Some(retry.error_code)) {
            note(retry_line(retry));
        }
    }

    fn interval(&mut self, event: &IntervalEvent) {
        let line = interval_line(event);
        if let Some(bar) = &mut self.bar {
            return bar.show(event, &line);
        }
        say(line);
    }
}

pub fn queue_line(position: u32) -> String {
    format!("Waiting for the server: number {position} in its queue")
}

pub fn stall_words(seconds: f64) -> String {
    format!("nothing has arrived for {}", format_time(seconds))
}

pub fn stall_line(direction: Direction, seconds: f64) -> String {
    format!("{:13}  {:<4} {}", "", direction.name(), stall_words(seconds))
}

pub fn retry_line(retry: &Retry) -> String {
    format!("Trying again for up to {:.0} s: {}", retry.seconds_left.ceil(), retry.error)
}

pub fn headline(started: &Started) -> String {
    let plan = &started.plan;
    let [request, response] = plan.transaction_bytes().map(|bytes| format_asked_size(bytes.into()));
    let way = match plan.direction {
        _ if plan.workload == Workload::Crr => "requests, each on a new connection, to",
        _ if plan.has_transactions() => "requests to",
        Directions::Up => "up to",
        Directions::Down => "down from",
        Directions::Both | Directions::Duplex => "up and down with",
    };
    let length = match (plan.amount_bytes(), plan.time) {
        (Some(bytes), None) => format_asked_size(bytes),
        (Some(bytes), Some(time)) => {
            format!("{} or {}", format_asked_size(bytes), format_time(time.as_secs_f64()))
        }
        (None, Some(time)) => format_time(time.as_secs_f64()),
        (None, None) => "until it ends or is stopped".into(),
    };
    let mut parts = vec![counted(plan.streams.into(), "stream"), length];
    parts.extend(plan.has_transactions().then(|| format!("{request} out and {response} back")));
    parts.extend(plan.per_second.map(|number| format!("{number} a second")));
    parts.extend(plan.load.map(|load| {
        format!(
            "under a load {}",
            if load == Directions::Duplex { "both ways" } else { load.name() }
        )
    }));
    parts.extend(plan.rate_bits_per_second.map(|rate| format!("at {}", format_rate(rate as f64))));
    parts.extend(
        plan.length_bytes.filter(|_| plan.is_udp()).map(|bytes| format!("{bytes}-byte datagrams")),
    );
    let client =
        plan.from.as_ref().map(|from| format!(" on {},", from.server_name())).unwrap_or_default();
    format!(
        "Testing {}{client} {way} {}: {}",
        plan.transport.name(),
        started.target,
        parts.join(", ")
    )
}

/// In transactions a second where it has those.
pub fn interval_rate(interval: &Interval) -> String {
    match interval.transactions_per_second() {
        Some(per_second) => Metric::Transactions.format(per_second),
        None => format_rate(interval.bits_per_second),
    }
}

/// An interval's round trip, and whose figure it is unless goodput timed it.
pub fn round_trip(interval: &Interval) -> Option<String> {
    let (source, seconds) = interval.round_trip()?;
    let label = if source == LatencySource::Probe { "" } else { " (TCP's estimate)" };
    Some(format!("{}{label}", format_time(seconds)))
}

/// What an interval's line says after its rate.
pub fn interval_details(event: &IntervalEvent) -> String {
    let interval = &event.total;
    let mut details = Vec::new();
    details.extend(round_trip(interval).map(|time| format!("round trip {time}")));
    let longest = interval.latency.filter(|_| interval.transactions.is_some());
    details.extend(longest.map(|latency| format!("longest {}", format_time(latency.max_seconds))));
    // Only the requests' are known.
    let tcp = interval.tcp.filter(|tcp| interval.transactions.is_none() || tcp.retransmits > 0);
    details.extend(tcp.map(|tcp| counted(tcp.retransmits, "retransmit")));
    if let Some(udp) = interval.udp.filter(|udp| udp.datagrams > 0) {
        details
            .extend(udp.loss_percent().map(|percent| format!("{} lost", format_percent(percent))));
        details.extend(udp.jitter_seconds.map(|jitter| format!("jitter {}", format_time(jitter))));
    }
    details.extend((interval.basis == Basis::Sender).then(|| "as sent".to_owned()));
    details.extend(event.omitted.then(|| "warm-up, left out".to_owned()));
    details.join(", ")
}

pub fn interval_line(event: &IntervalEvent) -> String {
    let interval = &event.total;
    let decimals = if interval.end - interval.start < 0.05 { 3 } else { 1 };
    let span = format!("{:.decimals$}-{:.decimals$} s", interval.start, interval.end);
    let (direction, rate) = (
        if interval.transactions.is_some() { "rr" } else { event.direction.name() },
        interval_rate(interval),
    );
    format!("{span:>13}  {direction:<4} {rate:>12}  {}", interval_details(event))
        .trim_end()
        .to_owned()
}
