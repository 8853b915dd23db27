//! Figures for Prometheus: the server's counters at `/metrics`, and a test on request at `/probe`.

mod counters;
mod exposition;
mod probe;

pub use counters::Metrics;
pub use probe::{NamedPlan, Prober};
