//! `goodput iperf -s`.

use super::{banner::Banner, bluetooth::ChannelPrinter, options, printer::Printer};
use crate::compat::{
    Environment,
    output::{LogQueue, Output, print_stderr},
};
use engine::Cancel;
use model::{Event, IpVersion, Role, Scheme};
use os::{listen::ListenOn, multicast::Membership};
use protocols::{
    rfcomm::Ends,
    server::{Config, Limits, Observer},
};
use session::Watcher;
use std::{
    process::ExitCode,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

pub fn run(
    options: &options::Server,
    output: &Output,
    environment: Environment,
) -> Result<ExitCode, String> {
    let server = runner::start_server(config(options)?).map_err(|error| error.to_string())?;
    if let Some(error) = server.skipped.first() {
        return Err(error.to_string());
    }
    server.warnings().iter().for_each(|warning| print_stderr(format!("WARNING: {warning}")));
    if options.daemon {
        let announce = |id| {
            print_stderr(format!(
                "Running Iperf Server as a daemon\nThe Iperf daemon process ID : {id}"
            ));
            Ok(())
        };
        os::daemon::detach(announce).map_err(|error| os::describe(&error))?;
    }
    let signal = (environment.interrupt)();
    let cancel = signal.child();
    let _queue = LogQueue::start(&signal);
    let printer = Printer::new(&options.style, &options.plan, output, &cancel);
    printer.listening(Banner::of_server(options), server.buffer_bytes());
    let streams_left = options.streams_to_serve.map(|count| Arc::new(count.into()));
    let log =
        Arc::new(Log { printer, streams_left, cancel: cancel.clone(), tests: Arc::default() });
    if let Some(lifetime) = options.lifetime {
        let log = log.clone();
        thread::Builder::new()
            .spawn(move || log.end_after(lifetime))
            .map_err(|error| os::describe(&error))?;
    }
    server.run(log, &cancel).map_err(|error| os::describe(&error))?;
    Ok(ExitCode::SUCCESS)
}

fn config(options: &options::Server) -> Result<Config, String> {
    let plan = &options.plan;
    let only_ipv4 = plan.ip_version.filter(|version| *version == IpVersion::Ipv4);
    let resolve = |host: &String| os::connect::resolve(host, 0, only_ipv4, plan.timeout, &|| false);
    let addresses =
        plan.bind.as_ref().map(resolve).transpose().map_err(|error| error.to_string())?;
    // As in iperf, -V adds IPv6 to IPv4.
    let wants_ipv6 = plan.ip_version == Some(IpVersion::Ipv6);
    let address =
        addresses.and_then(|all| all.into_iter().min_by_key(|one| one.is_ipv6() != wants_ipv6));
    let ip_version = (!wants_ipv6 && address.is_none()).then_some(IpVersion::Ipv4);
    let scheme = if plan.is_rfcomm() { Scheme::Rfcomm } else { Scheme::Iperf2 };
    let membership = |group| Membership {
        group,
        sources: options.source.into_iter().collect(),
        device: plan.device.clone(),
    };
    Ok(Config {
        on: ListenOn { address, ip_version, device: plan.device.clone() },
        ports: options
            .ports
            .clone()
            .filter(|_| options.group.is_none())
            .map(|port| (scheme, port))
            .collect(),
        groups: options.group.into_iter().map(membership).collect(),
        group_port: *options.ports.start(),
        fixed_interval: plan.is_rfcomm() && plan.interval.is_some(),
        only: (!options.takes_load).then_some(plan.transport),
        limits: Limits {
            // iperf's server runs a test for as long as its client likes.
            duration: Duration::from_secs(u32::MAX.into()),
            streams: options::MAX_STREAMS,
            ..Limits::default()
        },
        histograms: options.style.histograms.map(|it| it.bins),
        queue: options.one_at_a_time,
        local: plan.clone(),
        detailed: options.style.enhanced,
        ..Config::default()
    })
}

#[derive(Clone)]
struct Log {
    printer: Printer,
    /// Of `-P`.
    streams_left: Option<Arc<AtomicU32>>,
    cancel: Cancel,
    tests: Arc<Mutex<Tests>>,
}

#[derive(Default)]
struct Tests {
    running: usize,
    last_began: Option<Instant>,
}

impl Log {
    fn tests(&self) -> MutexGuard<'_, Tests> {
        self.tests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As in iperf, a test that began in time may itself run for that long.
    fn end_after(&self, lifetime: Duration) {
        // For a client with the same `-t` to finish and get its report.
        const GRACE: Duration = Duration::from_secs(1);
        self.cancel.sleep(lifetime);
        let end = self.tests().last_began.map(|began| began + lifetime + GRACE);
        let is_awaited = || self.tests().running > 0 && end > Some(Instant::now());
        while is_awaited() && self.cancel.sleep(Cancel::CHECK_EVERY) {}
        self.cancel.cancel();
    }
}

impl Observer for Log {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        let mut tests = self.tests();
        *tests = Tests { running: tests.running + 1, last_began: Some(Instant::now()) };
        Box::new(TestLog { log: self.clone(), channel: None })
    }

    fn notice(&self, message: &str) {
        print_stderr(format!("iperf: {message}"));
    }
}

/// Prints one test.
struct TestLog {
    log: Log,
    channel: Option<ChannelPrinter>,
}

impl Drop for TestLog {
    fn drop(&mut self) {
        self.log.tests().running -= 1;
    }
}

impl Watcher for TestLog {
    fn event(&mut self, event: &Event) {
        match &mut self.channel {
            Some(channel) => channel.event(event),
            None => self.log.printer.event(event),
        }
        if let (Event::Finished(run), Some(left)) = (event, &self.log.streams_left) {
            let serve = |left: u32| left.checked_sub(run.plan.streams).filter(|left| *left > 0);
            if left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, serve).is_err() {
                self.log.cancel.cancel();
            }
        }
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        match detail.is::<Ends>() {
            true => self
                .channel
                .insert(ChannelPrinter::new(self.log.printer.clone(), Role::Server))
                .detail(detail),
            false => self.log.printer.detail(detail),
        }
    }
}
