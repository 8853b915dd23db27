//! The library's interface. It is opaque, so that the types behind it stay free to change.

use engine::Cancel;
use model::{Direction, Event, Run, Target, settings::Settings};
use runner::measure;
use std::ops::ControlFlow;

/// A target or setting that makes no sense. Its text says why.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTest(String);

fn invalid(error: impl ToString) -> InvalidTest {
    InvalidTest(error.to_string())
}

/// A test to run: a target and its settings.
#[derive(Debug, Clone)]
pub struct Test {
    target: Target,
    settings: Settings,
}

impl Test {
    /// `target` is written as on the command line: `host`, `iperf2://host`, `sftp://user@host`.
    pub fn new(target: &str) -> Result<Self, InvalidTest> {
        Ok(Self { target: target.parse().map_err(invalid)?, settings: Settings::default() })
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

    /// Measures, blocking until the test ends. Nothing is printed or saved. A test that fails
    /// is still a result: see [`TestResult::error`].
    ///
    /// An FTP or HTTP password that the URL lacks comes from `GOODPUT_PASSWORD` or `.netrc`. It
    /// is never prompted for.
    pub fn run(&self) -> Result<TestResult, InvalidTest> {
        self.run_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`Self::run`], passing each event to `on_event` as a line of `--json-stream`.
    /// Breaking stops the test early, with what was measured so far.
    pub fn run_with(
        &self,
        mut on_event: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<TestResult, InvalidTest> {
        let request = self.settings.request(self.target.clone()).map_err(invalid)?;
        #[cfg(feature = "agentless")]
        let request = {
            let variable = |name: &str| std::env::var_os(name);
            let sources = transfer::PasswordSources::new(variable, std::env::home_dir());
            model::Request { credentials: sources.look_up(&request.target), ..request }
        };
        let cancel = Cancel::new();
        let mut listen = |event: &Event| {
            if on_event(&crate::output::json_line(event)).is_break() {
                cancel.cancel();
            }
        };
        Ok(TestResult(measure(&request, &cancel, &mut listen)))
    }
}

/// What a test measured.
#[derive(Debug, Clone)]
pub struct TestResult(Run);

impl TestResult {
    /// Why the test failed, if it did.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// The rate from this host to the target, if it was measured.
    pub fn up_bits_per_second(&self) -> Option<f64> {
        self.rate(Direction::Up)
    }

    /// The rate from the target to this host, if it was measured.
    pub fn down_bits_per_second(&self) -> Option<f64> {
        self.rate(Direction::Down)
    }

    /// Everything, as the document that `goodput test --json` prints.
    pub fn to_json(&self) -> String {
        crate::output::json_line(&self.0)
    }

    fn rate(&self, direction: Direction) -> Option<f64> {
        Some(self.0.flow(direction)?.total.bits_per_second)
    }
}
