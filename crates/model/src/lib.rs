//! Targets, plans, runs and units: the values that every other crate shares. No I/O.
//!
//! Internal to goodput: nothing here is a stable interface, but the JSON form of these types is.

pub mod bluetooth;
mod capabilities;
mod check;
mod count;
pub mod diagnosis;
mod error_code;
mod event;
mod flow;
mod host;
mod latency;
pub mod mesh;
mod metric;
mod plan;
mod progress;
mod run;
pub mod schema;
mod secret;
pub mod series;
pub mod settings;
mod target;
pub mod text;
mod transactions;
pub mod units;
pub mod watch;

pub use capabilities::{Capability, Scheme, ServerCommand};
pub use check::{Check, CheckKind};
pub use count::{DatagramsReceived, DatagramsSent, Side, StreamCount};
pub use error_code::ErrorCode;
pub use event::{Event, IntervalEvent, Retry, Started, StreamEnds};
pub use flow::{
    Basis, DataPath, DelayVariation, Flow, Interval, LossBursts, Marks, Measure, Pacing, Startup,
    StreamResult, TcpSample, TcpStats, UdpSample, UdpStats,
};
pub use host::{Core, Host};
pub use latency::{AddedDelay, Latency, LatencySample, LatencySource, Quantiles};
pub use metric::Metric;
pub use plan::{Direction, Directions, IpVersion, Payload, Plan, Request, Transport, Workload};
pub use progress::{Progress, Work};
pub use run::{Cpu, End, Hop, Link, MtuDrop, Role, Route, Run, Warning, Wifi};
pub use secret::{Credentials, Secret};
pub use target::{Target, TargetError};
pub use transactions::Transactions;

/// How goodput names itself in results and to its peers.
pub const PROGRAM: &str = concat!("goodput ", env!("CARGO_PKG_VERSION"));
