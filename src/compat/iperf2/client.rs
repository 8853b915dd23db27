//! `goodput iperf -c`.

use super::{banner::Banner, bluetooth::ChannelPrinter, options::Client, printer::Printer};
use crate::compat::{
    Environment,
    output::{LogQueue, Output, print_stderr},
};
use engine::Cancel;
use model::{Event, Request, Role};
use protocols::{NativeClient, iperf2::Extras};
use runner::{Load, measure_under_load, measure_with};
use session::Watcher;
use std::process::ExitCode;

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
    mut printer: Printer,
) -> bool {
    let watcher = &mut LoadPrinter(printer.clone());
    let load = Load { request: &load.0, client: &load.1, watcher };
    let (succeeded, failure) =
        match measure_under_load(&client.request, &client.extras, cancel, &mut printer, load) {
            Ok((test, load)) => (test.run.error.is_none(), load.and_then(|load| load.error)),
            Err(error) => (false, Some(error)),
        };
    let failure = failure.filter(|error| !error.is_interrupted());
    failure.iter().for_each(|error| print_stderr(format!("iperf: the working load: {error}")));
    succeeded && failure.is_none()
}

/// Prints the load's figures, but not that it was stopped with the test.
struct LoadPrinter(Printer);

impl Watcher for LoadPrinter {
    fn event(&mut self, _: &Event) {}

    fn detail(&mut self, detail: &dyn std::any::Any) {
        self.0.detail(detail);
    }
}
