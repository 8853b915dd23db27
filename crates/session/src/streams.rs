//! What the driver needs of the streams of one direction.

use engine::{Group, Job, Outcome};
use model::{IntervalEvent, Progress, StreamEnds};
use std::{
    io,
    time::{Duration, Instant},
};

/// An [`engine::Group`], whose methods say more, or a simulation of one.
pub trait Streams {
    fn job(&self) -> &Job;
    fn ends(&self) -> Vec<StreamEnds>;
    fn start(&mut self);
    fn stop(&self);
    fn expect_end(&mut self) {}
    fn poll(&mut self, on_interval: &mut dyn FnMut(IntervalEvent)) -> Option<Instant>;
    fn progress(&self) -> Progress;
    fn error(&self) -> Option<&io::Error>;
    fn finish(self, sent_for: Duration, on_interval: &mut dyn FnMut(IntervalEvent)) -> Outcome;
}

impl Streams for Group {
    fn job(&self) -> &Job {
        self.job()
    }

    fn ends(&self) -> Vec<StreamEnds> {
        self.stream_ends().collect()
    }

    fn start(&mut self) {
        self.start();
    }

    fn stop(&self) {
        self.stop();
    }

    fn expect_end(&mut self) {
        self.expect_end();
    }

    fn poll(&mut self, on_interval: &mut dyn FnMut(IntervalEvent)) -> Option<Instant> {
        self.poll(on_interval)
    }

    fn progress(&self) -> Progress {
        self.progress()
    }

    fn error(&self) -> Option<&io::Error> {
        self.error()
    }

    fn finish(self, sent_for: Duration, on_interval: &mut dyn FnMut(IntervalEvent)) -> Outcome {
        self.finish(sent_for, on_interval)
    }
}
