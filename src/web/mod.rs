//! What goodput offers over HTTP, and the mDNS records by which its servers are found.

pub mod dashboard;
pub mod discovery;
mod metrics;
mod site;
mod speedtest;

pub use metrics::NamedPlan;
pub use site::Site;
