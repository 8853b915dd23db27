//! One path of a watch: its events, round trip, loss and rates by the clock.

use super::{
    axis::Axis,
    axis_title,
    chart::{self, LEFT, Trace},
    svg::{Canvas, Figure, coloured},
};
use crate::output::{Unit, watch::event_words};
use jiff::{SignedDuration, tz::TimeZone};
use model::{
    Metric,
    watch::{EventKind, Watch, WatchSample},
};

const MAX_STEPS: f64 = 300.0;
const MAX_MARKS: usize = 2000;

/// Ticks at round times of the day.
fn clock_axis(watch: &Watch, seconds: f64) -> Axis {
    const STEPS: [i64; 15] =
        [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400];
    let rough = (seconds / 7.0) as i64;
    let step =
        STEPS.into_iter().find(|step| *step > rough).unwrap_or(86_400 * (rough / 86_400 + 1));
    let format = match step {
        ..60 => "%H:%M:%S",
        60..10_800 => "%H:%M",
        10_800..86_400 => "%a %H:%M",
        _ => "%b %d",
    };
    let zone = TimeZone::system();
    let local_second = watch.time.as_second() + i64::from(zone.to_offset(watch.time).seconds());
    let times = (1..).map(|n| n * step - local_second.rem_euclid(step));
    let tick = |at: i64| {
        let time = watch.time.checked_add(SignedDuration::from_secs(at)).ok()?;
        let fraction = f64::from(watch.time.subsec_nanosecond()) / 1e9;
        Some((at as f64 - fraction, zone.to_datetime(time).strftime(format).to_string()))
    };
    let ticks = times.map_while(tick).take_while(|(at, _)| *at <= seconds).collect();
    Axis { title: "local time".into(), low: 0.0, high: seconds, ticks }
}

/// A row of marks for each kind of event that occurred.
fn draw_events(figure: &mut Canvas, watch: &Watch, path: usize, axis: &Axis) {
    let edge = chart::right(figure);
    for kind in EventKind::ALL {
        let events =
            watch.events.iter().filter(|one| one.kind == kind && one.target == watch.targets[path]);
        let events: Vec<_> = events.collect();
        if events.is_empty() {
            continue;
        }
        figure.text(LEFT - 8.0, figure.height + 12.0, "m end", kind.name());
        figure.path("grid", &[&[(LEFT, figure.height + 8.0), (edge, figure.height + 8.0)]]);
        for event in events.iter().step_by(events.len().div_ceil(MAX_MARKS)) {
            let start = event.time.duration_since(watch.time).as_secs_f64();
            let [left, right] = [start, start + event.seconds].map(|at| axis.place(at, LEFT, edge));
            let area = [left, figure.height + 2.0, (right - left).max(2.0), 12.0];
            figure.rect(area, &coloured("dot", 7), None, &event_words(event));
        }
        figure.height += 18.0;
    }
}

pub fn timeline(watch: &Watch, path: usize) -> Option<Figure> {
    let samples: Vec<_> = watch.timeline.iter().filter(|one| one.path == path).collect();
    let seconds = f64::from(samples.last()?.end).max(watch.seconds).max(1.0);
    // Where one step stands for several samples it shows the worst, which is what a watch is for.
    let step_of = |one: &WatchSample| (f64::from(one.start) * MAX_STEPS / seconds) as u32;
    let chunks: Vec<_> = samples.chunk_by(|one, next| step_of(one) == step_of(next)).collect();
    let levels = |pick: fn(&WatchSample) -> Option<f32>, worst: fn(f32, f32) -> f32| {
        let level = |chunk: &&[&WatchSample]| {
            let value = chunk.iter().filter_map(|one| pick(one)).reduce(worst)?;
            Some((f64::from(chunk.first()?.start), f64::from(chunk.last()?.end), f64::from(value)))
        };
        let mut levels = Vec::from_iter(chunks.iter().filter_map(level));
        // Trains come a little further apart than the shortest samples.
        for at in 1..levels.len() {
            if levels[at].0 - levels[at - 1].1 <= 1.0 {
                levels[at - 1].1 = levels[at].0;
            }
        }
        levels
    };
    let loss =
        |one: &WatchSample| (one.probes > 0).then(|| 100.0 * one.lost as f32 / one.probes as f32);
    let all = [
        (
            Metric::Rate,
            vec![
                (0, levels(|one| one.up_bits_per_second, f32::min)),
                (1, levels(|one| one.down_bits_per_second, f32::min)),
            ],
        ),
        (
            Metric::Latency,
            vec![
                (3, levels(|one| one.max_seconds, f32::max)),
                (2, levels(|one| one.median_seconds, f32::max)),
            ],
        ),
        (Metric::Loss, vec![(4, levels(loss, f32::max))]),
    ];
    let panels = all.into_iter().filter_map(|(metric, lines)| {
        let unit = Unit::choose(metric, lines.iter().flat_map(|(_, line)| line).map(|one| one.2));
        let traces = lines.into_iter().flat_map(|(colour, line)| {
            chart::steps(
                colour,
                line.into_iter().map(|(start, end, y)| (start, end, unit.scale(y))),
            )
        });
        Some((axis_title(unit), traces.collect::<Vec<Trace>>()))
            .filter(|(_, traces)| !traces.is_empty())
    });
    let key = "Events, and what the probes and trains measured; a step that joins samples shows the worst";
    let (axis, panels) = (clock_axis(watch, seconds), Vec::from_iter(panels));
    Some(Figure::new(&format!("Timeline of {}", watch.targets[path]), key, |figure| {
        figure.legend(
            &["rate up", "rate down", "median round trip", "longest", "loss"].map(String::from),
        );
        draw_events(figure, watch, path, &axis);
        chart::draw_stacked(figure, &axis, &panels);
    }))
}
