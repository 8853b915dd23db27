//! The server's own counters, at `/metrics`.

use super::exposition::{Exposition, Labels};
use model::{Role, Run, Scheme};
use protocols::{http::Response, server::Context};
use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

type Family = BTreeMap<Labels, f64>;

#[derive(Default)]
struct Counters {
    tests: Family,
    bytes: Family,
    lost: Family,
}

/// No label holds anything that a client chooses, so the number of series is fixed.
#[derive(Default)]
pub struct Metrics(Mutex<Counters>);

fn protocol(scheme: Scheme) -> (&'static str, String) {
    ("protocol", if scheme == Scheme::Http { "ndt7" } else { scheme.name() }.into())
}

impl Metrics {
    fn counters(&self) -> MutexGuard<'_, Counters> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self, run: &Run) {
        let result = match (&run.error, run.cut_short) {
            (_, true) => "cut_short",
            (Some(_), _) => "failed",
            (None, false) => "complete",
        };
        let role = ("role", run.role.name().to_owned());
        let mut counters = self.counters();
        *counters
            .tests
            .entry(vec![protocol(run.target.scheme), ("result", result.into()), role])
            .or_default() += 1.0;
        for (direction, flow) in run.flows() {
            let way = if Role::sender_of(direction) == run.role { "sent" } else { "received" };
            let (labels, total) =
                (vec![protocol(run.target.scheme), ("way", way.into())], &flow.total);
            *counters.bytes.entry(labels.clone()).or_default() +=
                total.received_bytes.or(total.sent_bytes).unwrap_or(0) as f64;
            if let Some(lost) = total.udp.as_ref().and_then(|udp| udp.lost) {
                *counters.lost.entry(labels).or_default() += lost as f64;
            }
        }
    }

    pub fn respond(&self, context: &Context) -> Response {
        let (mut page, load) = (Exposition::default(), context.load());
        page.add(
            "build_info",
            "The running version.",
            [(vec![("version", env!("CARGO_PKG_VERSION").into())], 1.0)],
        );
        page.add_one("tests_running", "Tests running now.", load.running as f64);
        page.add_one("tests_queued", "Tests waiting for their turn.", load.queued as f64);
        page.add_one("refusals_total", "Connections and tests refused.", load.refusals as f64);
        let counters = self.counters();
        page.add("tests_total", "Tests that have ended.", counters.tests.clone());
        page.add(
            "payload_bytes_total",
            "Payload of the tests that have ended.",
            counters.bytes.clone(),
        );
        page.add(
            "lost_datagrams_total",
            "Datagrams lost in the tests that have ended.",
            counters.lost.clone(),
        );
        page.into_response()
    }
}
