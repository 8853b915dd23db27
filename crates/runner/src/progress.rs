//! What a capacity search and a diagnosis share: tests that stop early, and their progress.

use crate::measure::{Measured, measure_natively};
use analysis::capacity::Step;
use engine::Cancel;
use model::{Event, Interval, Request, Retry, diagnosis::Experiment};
use schemars::JsonSchema;
use serde::Serialize;

/// What has just been learnt. Serialised, each is one line of `--json-stream`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
#[schemars(inline)]
pub enum Progress<'a> {
    /// The server runs other tests first; 1 is next.
    Queued {
        position: u32,
    },
    Retrying(&'a Retry),
    /// The rate that a search starts from.
    Tcp {
        bits_per_second: Option<f64>,
    },
    Step(&'a Step),
    Experiment(&'a Experiment),
}

/// Measures until the test ends, `cancel` is set, or `has_seen_enough` of the intervals so far.
pub(crate) fn measure_until(
    request: &Request,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
    has_seen_enough: impl Fn(&[Interval]) -> bool,
) -> Measured {
    let (own, mut intervals) = (cancel.child(), Vec::new());
    measure_natively(request, &own, &mut |event| match event {
        Event::Queued { position } => on_progress(Progress::Queued { position: *position }),
        Event::Retrying(retry) => on_progress(Progress::Retrying(retry)),
        Event::Interval(interval) => {
            intervals.push(interval.total.clone());
            if has_seen_enough(&intervals) {
                own.cancel();
            }
        }
        _ => {}
    })
}
