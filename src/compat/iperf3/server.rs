//! `goodput iperf3 -s`.

use super::{
    Console, Failure,
    options::{self, Common},
    output_queue::OutputQueue,
    pid_file::PidFile,
    report::Report,
};
use crate::compat::{Environment, output::LogQueue};
use engine::Cancel;
use model::{Event, Plan, Role, Run, Scheme, units::MAX_TIME};
use os::listen::ListenOn;
use protocols::{
    auth::Authority,
    iperf3::ServerOutput,
    server::{Config, Limits, Observer},
};
use session::{Error, Watcher};
use std::{
    process::ExitCode,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

pub(super) fn run(
    console: &Console,
    common: &Common,
    options: options::Server,
    environment: Environment,
) -> Result<ExitCode, Failure> {
    let config = config(common, &options)?;
    if let Some(cpu) = options.local.affinity.first() {
        os::cpu::pin_thread(*cpu)
            .map_err(Error::cannot(format_args!("run on CPU {cpu}")))
            .map_err(Failure::error)?;
    }
    let pid_file =
        common.pid_file.as_deref().map(PidFile::create).transpose().map_err(Failure::error)?;
    let server = runner::start_server(config).map_err(|cause| {
        Failure::error(format!("unable to start listener for connections: {cause}"))
    })?;
    server.skipped.iter().for_each(|error| console.print_notice(&format!("warning: {error}")));
    if options.daemon {
        let write_pid = |child| pid_file.as_ref().map_or(Ok(()), |file| file.write(child));
        os::daemon::detach(write_pid).map_err(Failure::error)?;
    }

    let signal = (environment.interrupt)();
    let cancel = signal.child();
    let _queue = LogQueue::start(&signal);
    let log = Log(Arc::new(Shared {
        console: console.clone(),
        port: options.port,
        one_off: options.one_off,
        cancel: cancel.clone(),
        state: Mutex::default(),
    }));
    if let Some(timeout) = options.idle_timeout.filter(|_| options.one_off) {
        let shared = log.0.clone();
        let stop_if_unused = move || {
            if shared.cancel.sleep(timeout) && shared.state().started_tests == 0 {
                shared.cancel.cancel();
            }
        };
        thread::Builder::new().spawn(stop_if_unused).map_err(Failure::error)?;
    }
    console.output.write(&log.0.banner(1));
    let shared = log.0.clone();
    server.run(Arc::new(log), &cancel).map_err(Failure::error)?;
    let failed = shared.state().failed;
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn config(common: &Common, options: &options::Server) -> Result<Config, Failure> {
    let local = &options.local;
    let resolve =
        |host: &String| os::connect::resolve(host, 0, local.ip_version, local.timeout, &|| false);
    let addresses = local.bind.as_ref().map(resolve).transpose().map_err(Failure::error)?;
    let load = |login: &options::Login| {
        Authority::load(
            &login.private_key,
            &login.users,
            login.skew.unwrap_or(Authority::DEFAULT_SKEW),
        )
    };
    let defaults = Limits::default();
    Ok(Config {
        on: ListenOn {
            address: addresses.and_then(|addresses| addresses.first().copied()),
            ip_version: local.ip_version,
            device: local.device.clone(),
        },
        sctp_addresses: os::sctp::addresses(
            &local.sctp_bind,
            local.ip_version,
            local.timeout,
            &|| false,
        )
        .map_err(Failure::error)?,
        ports: vec![(Scheme::Iperf3, options.port)],
        limits: Limits {
            // Two tests would also mix their data in the file of -F.
            tests: if options.one_off || common.style.file.is_some() { 1 } else { defaults.tests },
            duration: options.max_time.unwrap_or(MAX_TIME),
            needs_end: options.max_time.is_some(),
            rate_bits_per_second: options.max_rate.unwrap_or(defaults.rate_bits_per_second),
            rate_window: options.rate_window,
            ..defaults
        },
        auth: options.login.as_ref().map(load).transpose().map_err(Failure::error)?.map(Arc::new),
        local: Plan {
            timeout: common.data_timeout(),
            input: common.style.file.clone(),
            output: common.style.file.clone(),
            ..local.clone()
        },
        fixed_interval: true,
        as_iperf3: true,
        keepalive: common.keepalive,
        ..Config::default()
    })
}

struct Log(Arc<Shared>);

struct Shared {
    console: Console,
    port: u16,
    one_off: bool,
    cancel: Cancel,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: OutputQueue,
    started_tests: u64,
    printed: u64,
    /// Whether the test with which the server ends has failed.
    failed: bool,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the server says while it waits for the test of this number.
    fn banner(&self, number: u64) -> String {
        if number > 1 && self.cancel.is_cancelled() {
            return String::new();
        }
        let rule = "-".repeat(59);
        let listening = format!("Server listening on {} (test #{number})", self.port);
        self.console.version_lines() + &self.console.style.lines([rule.clone(), listening, rule])
    }

    fn write(&self, test: u64, text: &str, is_last: bool) {
        let State { queue, printed, .. } = &mut *self.state();
        self.console.output.write(&queue.add(test, text, is_last, || {
            *printed += 1;
            self.banner(*printed + 1)
        }));
    }
}

impl Observer for Log {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        let mut state = self.0.state();
        state.started_tests += 1;
        let report = Report::new(self.0.console.style.clone());
        Box::new(Printer { shared: self.0.clone(), number: state.started_tests, report })
    }

    fn notice(&self, message: &str) {
        self.0.console.print_notice(&format!("iperf3: {}", Failure::error(message).0));
    }
}

/// Prints one test.
struct Printer {
    shared: Arc<Shared>,
    number: u64,
    report: Report,
}

impl Printer {
    fn finish(&mut self, run: &Run) {
        let shared = &self.shared;
        let failure = match shared.cancel.is_cancelled() && !run.is_complete() {
            true => Some(Failure::interrupt(Role::Server)),
            false => run.error.as_ref().map(Failure::error),
        };
        if shared.one_off {
            shared.cancel.cancel();
        }
        if shared.cancel.is_cancelled() && (self.number == 1 || !shared.one_off) {
            shared.state().failed |= failure.is_some();
        }
        shared.write(
            self.number,
            &self.report.finish(Some(run), failure.as_ref().map(Failure::without_prefix)),
            false,
        );
        shared.console.print_diagnostics(Some(run), failure.as_ref());
    }
}

impl Watcher for Printer {
    fn event(&mut self, event: &Event) {
        self.shared.console.debug(event);
        match event {
            Event::Finished(run) => self.finish(run),
            _ => self.shared.write(self.number, &self.report.event(event), false),
        }
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        detail.downcast_ref().into_iter().for_each(|detail| self.report.detail(detail));
    }

    fn server_output(&mut self, run: &Run) -> Option<ServerOutput> {
        self.shared.write(self.number, &self.report.flush_intervals(true), false);
        Some(self.report.server_output(run))
    }
}

/// However its session ends, a test must leave the output queue.
impl Drop for Printer {
    fn drop(&mut self) {
        self.shared.write(self.number, "", true);
    }
}
