//! `goodput iperf3 -c`.

use super::{
    Console, Failure,
    options::{Client, Common},
    pid_file::PidFile,
    report::Report,
};
use crate::compat::Environment;
use engine::Cancel;
use model::{Event, Role, Secret};
use os::connect::ConnectError;
use protocols::{
    RunBuilder, Watcher,
    iperf3::{ClientOptions, Detail, Error, run_client},
    server::Refusal,
};
use std::process::ExitCode;
use wire::iperf3::ErrorCode;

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

    console.output.write(&console.version_lines());
    let mut printer =
        Printer { console, report: Report::new(console.style.clone()), cancel: &cancel };
    let mut record = RunBuilder::at_client(&request, &mut printer);
    let result = run_client(&request, &options, &mut record, &cancel);
    if let Err(error) = &result {
        record.fail(error);
    }
    let run = record.finish();
    let failure = match result {
        _ if cancel.is_cancelled() && !run.is_complete() => Some(Failure::interrupt(Role::Client)),
        Err(error) => Some(Failure::error(iperf3_message(&error))),
        Ok(()) => run.error.as_ref().map(Failure::error),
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
    match error {
        Error::Connect(ConnectError::Refused { address }) => format!(
            "unable to connect to server: Connection refused; start 'iperf3 -s -p {}' on {}",
            address.port(),
            address.ip()
        ),
        Error::Connect(error @ (ConnectError::Option(_) | ConnectError::Open { .. })) => {
            error.to_string()
        }
        Error::Connect(error) => format!("unable to connect to server: {error}"),
        Error::Busy => "the server is busy running a test. try again later".into(),
        Error::Refused(reason) if *reason == Refusal::Busy(1).to_string() => {
            iperf3_message(&Error::Busy)
        }
        Error::Refused(reason) if *reason == Refusal::Authentication.to_string() => LOGIN.into(),
        Error::Server { code: ErrorCode::AUTHENTICATION, .. } | Error::ClosedAfterLogin => {
            format!("{LOGIN}; iperf3 up to 3.16 also needs --use-pkcs1-padding")
        }
        Error::Terminated(role) => format!("the {} has terminated", role.name()),
        other => other.to_string(),
    }
}

struct Printer<'a> {
    console: &'a Console,
    report: Report,
    cancel: &'a Cancel,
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

    fn iperf3(&mut self, detail: &Detail) {
        self.report.detail(detail);
    }
}
