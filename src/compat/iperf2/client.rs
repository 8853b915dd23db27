//! `goodput iperf -c`.

use super::{banner::Banner, bluetooth::ChannelPrinter, options::Client, printer::Printer};
use crate::compat::{
    Environment,
    output::{LogQueue, Output, print_stderr},
};
use engine::Cancel;
use model::{Event, Request, Role};
use protocols::{NativeClient, iperf2::Extras};
use runner::measure_with;
use session::Watcher;
use std::{process::ExitCode, sync::mpsc, thread};

pub fn run(client: &Client, output: &Output, environment: Environment) -> ExitCode {
    let (request, cancel) = (&client.request, (environment.interrupt)());
    let _queue = LogQueue::lossless();
    let mut printer = Printer::new(&client.style, &request.plan, output, &cancel);
    printer.banner_at_first_stream(Banner::of_client(client));
    let succeeded = if request.plan.is_rfcomm() {
        let printer = &mut ChannelPrinter::new(printer, Role::Client);
        measure_with(request, &NativeClient, &cancel, printer).run.error.is_none()
    } else if let Some(rounds) = client.connects {
        connect_only(client, rounds, &cancel, printer)
    } else if let Some(load) = &client.load {
        under_load(client, load, &cancel, printer)
    } else {
        measure_with(request, &client.extras, &cancel, &mut printer).run.error.is_none()
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Succeeds if any connection did.
fn connect_only(client: &Client, rounds: u64, cancel: &Cancel, mut printer: Printer) -> bool {
    let (Client { request, extras, .. }, mut failures) = (client, 0);
    let failed = &mut |error| {
        failures += 1;
        print_stderr(format!("iperf: {error}"));
    };
    let times =
        protocols::iperf2::time_connects(request, extras, rounds, cancel, &mut printer, failed);
    printer.connect_times(&times, failures);
    times.count > 0
}

/// The load begins once the test's streams are open, and fails the test if it fails.
fn under_load(
    client: &Client,
    load: &(Request, Extras),
    cancel: &Cancel,
    printer: Printer,
) -> bool {
    let (load_cancel, (started, start)) = (cancel.child(), mpsc::channel());
    let (mut load_printer, load_cancel) = (LoadPrinter(printer.clone()), &load_cancel);
    let run_load = move || {
        start.recv().ok()?;
        measure_with(&load.0, &load.1, load_cancel, &mut load_printer).error
    };
    thread::scope(|scope| {
        let Ok(load) = thread::Builder::new().spawn_scoped(scope, run_load) else {
            print_stderr("iperf: cannot start a thread for the working load");
            return false;
        };
        let mut watcher = LoadStarter { printer, started: Some(started) };
        let run = measure_with(&client.request, &client.extras, cancel, &mut watcher).run;
        drop(watcher);
        if run.plan.time.is_none() || run.cut_short || run.error.is_some() {
            load_cancel.cancel();
        }
        let failure = load.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let failure = failure.filter(|error| error.code() != session::ErrorCode::Interrupted);
        failure.iter().for_each(|error| print_stderr(format!("iperf: the working load: {error}")));
        run.error.is_none() && failure.is_none()
    })
}

struct LoadStarter {
    printer: Printer,
    started: Option<mpsc::Sender<()>>,
}

impl Watcher for LoadStarter {
    fn event(&mut self, event: &Event) {
        self.printer.event(event);
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        use protocols::iperf2::Detail::Opened;
        self.printer.detail(detail);
        if let Some(started) =
            self.started.take_if(|_| matches!(detail.downcast_ref(), Some(Opened(_))))
        {
            // Its thread only ends before this if it has panicked.
            let _ = started.send(());
        }
    }
}

/// Prints the load's figures, but not that it was stopped with the test.
struct LoadPrinter(Printer);

impl Watcher for LoadPrinter {
    fn event(&mut self, _: &Event) {}

    fn detail(&mut self, detail: &dyn std::any::Any) {
        self.0.detail(detail);
    }
}
