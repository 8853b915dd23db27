//! The nuttcp protocol: lines of text on the control connection, and markers among the datagrams.
//!
//! goodput claims version 6.1.2 in both roles. Every later nuttcp adapts its parameters to that
//! claim, so one parameter line serves them all.

mod closing;
mod control;
mod data;
mod ending;
mod interval;
mod lines;
mod params;
mod report;
mod scan;

pub use closing::{CloseStep, Closing};
pub use control::{
    ControlError, Decoder, Message, Version, acceptance, greeting, is_greeting, queued, refusal,
};
pub use data::{
    DATAGRAM_START, Datagram, Marker, STAMPED_BYTES, STREAM_START, StampReader, is_datagram_start,
    is_stream_start, opens_datagram_stream, stamp,
};
pub use ending::{Ending, Markers, Stop};
pub use interval::{END_OF_INTERVALS, IntervalLine, Loss, Span};
pub use params::{Format, Params, ParamsError};
pub use report::{LineFormatter, Megabytes, Report, Transfer};

/// The data port of nuttcp before 6.2.8, which is also iperf2's port.
pub const OLD_DATA_PORT: u16 = 5001;
pub const NEW_DATA_PORT: u16 = 5101;
/// nuttcp 6.1.2 refuses a data port below this.
pub const LOWEST_DATA_PORT: u16 = 5000;
