//! The input and output that a protocol does while data flows.

use crate::{Driver, Error, RunBuilder, Streams};
use engine::{Group, Outcome};
use model::{Event, IntervalEvent, Work};
use std::{io, time::Instant};
use wire::ending::Ending;

/// The far end, as the driver sees it. It decides nothing: its [`Ending`] does.
pub trait Peer<S: Streams = Group> {
    type Ending: Ending;

    fn ending(&mut self) -> &mut Self::Ending;

    /// Gives the ending whatever has arrived, and the driver any new streams, without waiting.
    fn receive(&mut self, _driver: &mut Driver<S>, _now: Instant) -> Result<(), Error> {
        Ok(())
    }

    fn send(&mut self, message: <Self::Ending as Ending>::Message) -> Result<(), Error>;

    /// One of this end's intervals has ended.
    fn interval(&mut self, event: IntervalEvent, builder: &mut RunBuilder) {
        builder.emit(&Event::Interval(event));
    }

    /// What it means that one of `streams` failed.
    fn stream_error(&self, error: &io::Error, _streams: &S) -> Error {
        Error::stream_failed(error)
    }

    /// The last look at streams that are about to be counted.
    fn finishing(&mut self, _streams: &S) {}

    fn finished(&mut self, work: Work, outcome: Outcome, builder: &mut RunBuilder);
}
