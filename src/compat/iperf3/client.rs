//! `goodput iperf3 -c`.

use super::{
    Console, Failure,
    options::{Client, Common, Layout},
    pid_file::PidFile,
    report::Report,
};
use crate::compat::{
    Environment,
    output::{LogQueue, Output, print_stderr},
};
use engine::Cancel;
use model::{Event, Plan, Role, Secret};
use os::connect::ConnectError;
use protocols::iperf3::{ClientOptions, Detail};
use runner::Measured;
use session::{Error, ErrorCode, Refusal, Watcher};
use std::process::ExitCode;

pub(super) fn run(
    console: &Console,
    common: &Common,
    client: Client,
    environment: Environment,
) -> Result<ExitCode, Failure> {
    let Client { mut request, extras, connect_timeout } = client;
    if request.plan.username.is_some() {
        request.plan.password = Some(password(environment)?);
    }
    let cancel = (environment.interrupt)();
    let _pid_file =
        common.pid_file.as_deref().map(PidFile::create).transpose().map_err(Failure::error)?;
    let options = ClientOptions {
        extras,
        connect_timeout,
        data_timeout: Some(common.data_timeout()),
        send_timeout: common.send_timeout,
        keepalive: common.keepalive,
        as_iperf3: true,
    };

    let _queue = LogQueue::lossless();
    console.output.write(&console.version_lines());
    let mut printer = Printer {
        console,
        plan: &request.plan,
        report: Report::new(console.style.clone()),
        cancel: &cancel,
    };
    let Measured { run, error } = runner::measure_with(&request, &options, &cancel, &mut printer);
    let failure = match error {
        _ if cancel.is_cancelled() && !run.is_complete() => Some(Failure::interrupt(Role::Client)),
        Some(error) => Some(Failure::error(iperf3_message(&error))),
        None => run.error.as_ref().map(Failure::error),
    };
    console
        .output
        .write(&printer.report.finish(Some(&run), failure.as_ref().map(Failure::without_prefix)));
    console.print_diagnostics(Some(&run), failure.as_ref());
    if failure.is_some() {
        return Ok(ExitCode::FAILURE);
    }
    console.output.write(&console.style.lines(["", "iperf Done."].map(String::from)));
    Ok(ExitCode::SUCCESS)
}

fn password(environment: Environment) -> Result<Secret, Failure> {
    let stored = (environment.variable)("IPERF3_PASSWORD").and_then(|text| text.into_string().ok());
    stored
        .or_else(|| (environment.prompt_password)("Password: "))
        .map(Secret::new)
        .ok_or_else(|| Failure::error("--username needs a password; set IPERF3_PASSWORD"))
}

/// Scripts look for these beginnings to decide whether to try again.
fn iperf3_message(error: &Error) -> String {
    const LOGIN: &str =
        "test authorization failed; check the user name, the password, the key and both clocks";
    const BUSY: &str = "the server is busy running a test. try again later";
    // A goodput server refuses in words.
    let is = |refusal: Refusal| error.to_string() == refusal.to_string();
    match (error.connect_error(), error.code()) {
        (Some(ConnectError::Refused { address }), _) => format!(
            "unable to connect to server: Connection refused; start 'iperf3 -s -p {}' on {}",
            address.port(),
            address.ip()
        ),
        (_, ErrorCode::SocketSetUp) => error.to_string(),
        (Some(_), _) => format!("unable to connect to server: {error}"),
        (_, ErrorCode::Busy) => BUSY.into(),
        (_, ErrorCode::Authentication) if is(Refusal::Authentication) => LOGIN.into(),
        (_, ErrorCode::Authentication) => {
            format!("{LOGIN}; iperf3 up to 3.16 also needs --use-pkcs1-padding")
        }
        (_, ErrorCode::Terminated) => "the server has terminated".into(),
        _ => error.to_string(),
    }
}

struct Printer<'a> {
    console: &'a Console,
    plan: &'a Plan,
    report: Report,
    cancel: &'a Cancel,
}

impl Printer<'_> {
    /// iperf3 prints these past the log file, and with no prefix.
    fn print_segment_size(&self, mss: u32) {
        let (style, length) = (&self.console.style, self.plan.length_bytes);
        if style.verbose && style.layout == Layout::Text {
            Output::stdout().write(&format!("Control connection MSS {mss}\n"));
            if self.plan.is_udp() && length.is_none() {
                Output::stdout().write(&format!("Setting UDP block size to {mss}\n"));
            }
        }
        if let Some(length) = length.filter(|length| self.plan.is_udp() && *length > mss) {
            print_stderr(format_args!(
                "warning: UDP block size {length} exceeds TCP MSS {mss}, so datagrams may be \
                 fragmented or dropped"
            ));
        }
    }
}

impl Watcher for Printer<'_> {
    fn event(&mut self, event: &Event) {
        self.console.debug(event);
        if let Event::Queued { position } = event {
            self.console.print_notice(&format!(
                "iperf3: waiting in the server's queue, at place {position}"
            ));
        }
        self.console.output.write(&self.report.event(event));
        if self.console.output.is_closed() {
            self.cancel.cancel();
        }
    }

    fn detail(&mut self, detail: &dyn std::any::Any) {
        if let Some(Detail::Agreed { control_mss_bytes: Some(mss), .. }) = detail.downcast_ref() {
            self.print_segment_size(*mss);
        }
        detail.downcast_ref().into_iter().for_each(|detail| self.report.detail(detail));
    }
}
