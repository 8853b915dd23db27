//! A test, its settings, and the ways to run it.

use super::{Diagnosis, Direction, Event, InvalidTest, TestResult, error::invalid};
use analysis::diagnosis::DiagnosisSpec;
use model::{Target, settings::Settings, units::typed_time};
use std::{ops::ControlFlow, time::Duration};

/// Stops tests from another thread. Clones share it, and it stays cancelled.
///
/// ```
/// # let server = goodput::Server::start("127.0.0.1:0")?;
/// # let target = server.address().to_string();
/// use std::{thread, time::Duration};
///
/// let cancel = goodput::Cancel::new();
/// let test = goodput::Test::new(&target)?.rate(1_000_000).time(Duration::from_secs(3600));
/// let test = test.cancel_with(&cancel);
/// let running = thread::spawn(move || test.run());
/// cancel.cancel();
/// assert!(!running.join().unwrap()?.is_complete());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Cancel(engine::Cancel);

impl Cancel {
    /// One that is not cancelled yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends each test that has this handle, whether it is connecting, waiting or measuring. The
    /// test returns what it has measured, or else [`ErrorCode::Interrupted`](crate::ErrorCode).
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

/// A test to run: a target and its settings.
///
/// The typed setters cannot fail. A value that is out of range is reported by [`Self::run`].
#[derive(Debug, Clone)]
pub struct Test {
    target: Target,
    settings: Settings,
    /// From the first typed setter that was given a bad value.
    mistake: Option<InvalidTest>,
    cancel: Cancel,
}

impl Test {
    /// `target` is written as on the command line: `host`, `iperf2://host`, `sftp://user@host`.
    pub fn new(target: &str) -> Result<Self, InvalidTest> {
        let target = target.parse().map_err(invalid)?;
        Ok(Self { target, settings: Settings::default(), mistake: None, cancel: Cancel::new() })
    }

    /// Gives a flag of `goodput test`, named without its dashes, a value. One that takes none is
    /// turned off by `false`, `no`, `off` or `0`.
    pub fn set(mut self, name: &str, value: &str) -> Result<Self, InvalidTest> {
        self.settings.set(name, value).map_err(invalid)?;
        Ok(self)
    }

    /// Turns on a flag that takes no value, such as `udp` or `down`.
    pub fn switch(self, name: &str) -> Result<Self, InvalidTest> {
        self.set(name, "")
    }

    fn with(mut self, name: &str, value: impl ToString) -> Self {
        // A program that sets it again means that, so it is not warned as a typist is.
        self.settings.remove(name);
        let mistake = self.settings.set(name, &value.to_string()).err().map(invalid);
        self.mistake = self.mistake.or(mistake);
        self
    }

    fn with_way(mut self, way: &str) -> Self {
        for other in ["up", "down", "both", "duplex", "direction"] {
            self.settings.remove(other);
        }
        self.with(way, "")
    }

    /// Measures this direction alone. The default is up for a test server, and down for a file.
    #[must_use]
    pub fn direction(self, direction: Direction) -> Self {
        self.with_way(direction.inner().name())
    }

    /// Measures up, and then down.
    #[must_use]
    pub fn both(self) -> Self {
        self.with_way("both")
    }

    /// How long to measure; zero runs until it is cancelled. The default is 10 s, or the whole file.
    #[must_use]
    pub fn time(self, time: Duration) -> Self {
        self.with("time", typed_time(time))
    }

    /// Moves this many bytes, in total over the streams, in place of running for a time.
    #[must_use]
    pub fn bytes(self, bytes: u64) -> Self {
        self.with("bytes", bytes)
    }

    /// Parallel streams in each direction, from 1 to 128.
    #[must_use]
    pub fn streams(self, streams: u32) -> Self {
        self.with("streams", streams)
    }

    /// The limit in bit/s, in total over the streams; 0 is unlimited.
    #[must_use]
    pub fn rate(self, bits_per_second: u64) -> Self {
        self.with("rate", format!("{bits_per_second}bit/s"))
    }

    /// Uses UDP, at 1 Mbit/s unless [`Self::rate`] says otherwise.
    #[must_use]
    pub fn udp(self) -> Self {
        self.with("udp", "")
    }

    /// Runs this long first, and leaves that out of the result.
    #[must_use]
    pub fn omit(self, time: Duration) -> Self {
        self.with("omit", typed_time(time))
    }

    /// The time between [`Event::Interval`]s, from 100 ms. The default is 1 s.
    #[must_use]
    pub fn interval(self, time: Duration) -> Self {
        self.with("interval", typed_time(time))
    }

    /// Gives up on a step, or on a silent peer, after this long.
    #[must_use]
    pub fn timeout(self, time: Duration) -> Self {
        self.with("timeout", typed_time(time))
    }

    /// Lets `cancel` stop it.
    #[must_use]
    pub fn cancel_with(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Measures, blocking until the test ends. Nothing is printed or saved. A test that fails
    /// is still a result: see [`TestResult::error`].
    ///
    /// A password that the target lacks comes from `GOODPUT_PASSWORD`, or for FTP and HTTP also
    /// from `.netrc`, and the token for `from` from `GOODPUT_TOKEN`. Neither is prompted for.
    pub fn run(&self) -> Result<TestResult, InvalidTest> {
        self.measure(|_| ControlFlow::Continue(()))
    }

    /// Like [`Self::run`], passing each event to `on_event` as it happens.
    ///
    /// ```
    /// # let server = goodput::Server::start("127.0.0.1:0")?;
    /// # let target = server.address().to_string();
    /// let mut bytes = 0;
    /// goodput::Test::new(&target)?.bytes(100_000).run_with_events(|event| {
    ///     if let goodput::Event::Interval(interval) = event {
    ///         bytes += interval.bytes;
    ///     }
    /// })?;
    /// assert_eq!(bytes, 100_000);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run_with_events(
        &self,
        mut on_event: impl FnMut(Event),
    ) -> Result<TestResult, InvalidTest> {
        self.measure(|event| {
            Event::of(event).into_iter().for_each(&mut on_event);
            ControlFlow::Continue(())
        })
    }

    /// Like [`Self::run`], passing each event to `on_event` as a line of `--json-stream`.
    /// Breaking stops the test early, with what was measured so far.
    pub fn run_with(
        &self,
        mut on_event: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<TestResult, InvalidTest> {
        self.measure(|event| on_event(&crate::output::json_line(event)))
    }

    /// Says why the path is not faster, as `goodput diagnose` does. It fills the path for about
    /// 20 s each way, with TCP and UDP, and takes both ways unless one was chosen. The time is that
    /// of each TCP test. A setting that a diagnosis chooses itself, such as the rate, is refused.
    ///
    /// ```
    /// # let server = goodput::Server::start("127.0.0.1:0")?;
    /// # let target = server.address().to_string();
    /// let test = goodput::Test::new(&target)?.direction(goodput::Direction::Up);
    /// let diagnosis = test.time(std::time::Duration::from_secs(1)).diagnose()?;
    /// for finding in diagnosis.findings() {
    ///     println!("{}: {}", finding.summary, finding.advice);
    /// }
    /// assert_eq!(diagnosis.error(), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn diagnose(&self) -> Result<Diagnosis, InvalidTest> {
        let spec = DiagnosisSpec::new(self.target.clone(), self.settings()?, None, Vec::new());
        let mut spec = spec.map_err(invalid)?;
        super::add_credentials(&mut spec.request);
        super::offer_socket_passing();
        Ok(Diagnosis(runner::diagnose(&spec, &self.cancel.0, &mut |_| {})))
    }

    fn settings(&self) -> Result<&Settings, InvalidTest> {
        self.mistake.clone().map_or(Ok(&self.settings), Err)
    }

    fn measure(
        &self,
        mut on_event: impl FnMut(&model::Event) -> ControlFlow<()>,
    ) -> Result<TestResult, InvalidTest> {
        let mut request = self.settings()?.request(self.target.clone()).map_err(invalid)?;
        super::add_credentials(&mut request);
        super::offer_socket_passing();
        let cancel = self.cancel.0.child();
        Ok(TestResult(runner::measure(&request, &cancel, &mut |event| {
            if on_event(event).is_break() {
                cancel.cancel();
            }
        })))
    }
}
