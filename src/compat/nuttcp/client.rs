//! Runs a client, printing as it goes.

use super::{args::Client, print_notice, render::Renderer};
use crate::compat::{
    Environment,
    output::{LogQueue, Output, print_stderr},
};
use engine::Cancel;
use model::{Event, Role};
use protocols::nuttcp::Detail;
use session::Watcher;
use std::{process::ExitCode, time::Duration};
use wire::nuttcp::LineFormatter;

/// nuttcp's `-a` tries ten times, half a second apart.
const RETRY_TIME: Duration = Duration::from_secs(5);

struct Printer<'a> {
    renderer: Renderer<'a>,
    detail: Detail,
    output: &'a Output,
    cancel: &'a Cancel,
}

impl Watcher for Printer<'_> {
    fn event(&mut self, event: &Event) {
        if let Some(text) = self.renderer.event(event, &self.detail) {
            self.output.write(&text);
        }
        if self.output.is_closed() {
            self.cancel.cancel();
        }
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        detail.downcast_ref().into_iter().for_each(|detail| self.detail.clone_from(detail));
    }
}

pub fn run(client: &Client, output: &Output, environment: Environment) -> ExitCode {
    client.notices.iter().for_each(|text| print_notice(text));
    let cancel = &(environment.interrupt)();
    let _queue = LogQueue::lossless();
    let detail = Detail { params: client.params(None), ..Detail::default() };
    let mut printer = Printer { renderer: Renderer::new(client), detail, output, cancel };
    let options = protocols::nuttcp::ClientOptions {
        describe: &|server| {
            let params = client.params(server.mss_bytes);
            // UDP's header is 12 bytes shorter than TCP's.
            if params.udp && server.mss_bytes.is_some_and(|mss| params.buffer_bytes > mss + 12) {
                print_notice(
                    "-l is above the path's segment size, so datagrams may be fragmented or dropped",
                );
            }
            params
        },
        retry_for: if client.retry { RETRY_TIME } else { Duration::ZERO },
    };
    let run = runner::measure_with(&client.request(), &options, cancel, &mut printer).run;

    let formatter =
        LineFormatter::new(&printer.detail.params, Role::Client, client.name.as_deref());
    if run.cut_short && run.error.is_none() {
        output.write("\n*** transfer interrupted ***\n");
    }
    // Before the result, so that it stays the last line where both outputs are read as one.
    for warning in crate::compat::output::warnings_of(&run) {
        print_stderr(format!("{}: Warning: {}", formatter.prefix(), warning.message));
    }
    let Detail { params, own, server, .. } = &printer.detail;
    let jitter = own.as_ref().and_then(|own| own.max_jitter_seconds).or(server.max_jitter_seconds);
    if params.jitter && jitter.is_none() && run.is_complete() {
        print_notice(
            "no jitter was measured; a receiving server must be goodput, or nuttcp 7 or later",
        );
    }
    output.write(&printer.renderer.results(&run, &printer.detail));
    if let Some(error) = &run.error {
        print_stderr(format!("{}: Error: {error}", formatter.prefix()));
    }
    if run.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
