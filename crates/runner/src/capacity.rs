//! Runs the tests that a capacity search asks for.

use crate::progress::{Progress, measure_until};
use analysis::capacity::{Capacity, Options, Phase, Search};
use engine::Cancel;
use model::Request;

pub fn find_capacity(
    request: &Request,
    options: Options,
    cancel: &Cancel,
    on_progress: &mut dyn FnMut(Progress),
) -> Capacity {
    let mut search = Search::new(request.clone(), options);
    while let Some(attempt) = search.next_attempt() {
        let run = measure_until(&attempt.request, cancel, on_progress, |intervals| {
            attempt.should_stop(intervals)
        })
        .run;
        if cancel.is_cancelled() {
            break;
        }
        if let Some(step) = search.record(&attempt, &run) {
            on_progress(Progress::Step(step));
        } else if attempt.phase == Phase::Tcp && search.next_attempt().is_some() {
            on_progress(Progress::Tcp { bits_per_second: search.tcp_bits_per_second() });
        }
    }
    search.finish(cancel.is_cancelled())
}
