//! nuttcp's third-party mode: the server tests against another, and relays the output.

use super::{Detail, Failure, control::Control, result_line, run_client};
use crate::{
    RunBuilder, Watcher,
    server::{Context, Ticket},
};
use engine::Cancel;
use model::{Event, Plan, Request, Role, Scheme, Target};
use std::{sync::mpsc, thread};
use wire::nuttcp::{END_OF_INTERVALS, Params, Span, Speaker, acceptance};

/// nuttcp cannot send the operator's token, so a list of client addresses stands in for it.
pub fn permit(context: &Context, params: &Params, host: &str) -> Result<Request, Failure> {
    let config = &context.config;
    let policy = config
        .third_party
        .as_ref()
        .filter(|_| !config.limits.allow.is_empty() && config.auth.is_none());
    let off = "third-party tests are not allowed; the operator allows them with --allow-target and --allow";
    let policy = policy.ok_or_else(|| Failure::Refused(off.into()))?;
    let target = Target::new(Scheme::Nuttcp, host, Scheme::Nuttcp.default_port());
    let plan = Plan { data_port: Some(params.port), ..params.plan() };
    policy.permit(&target, &plan, &config.local, &config.limits).map_err(Failure::Refused)
}

/// Turns the test's events into the lines that the asker prints.
struct Teller<'a> {
    asked: &'a Params,
    log: Box<dyn Watcher + Send>,
    lines: mpsc::Sender<String>,
    detail: Detail,
    running_total: Span,
}

impl Watcher for Teller<'_> {
    fn event(&mut self, event: &Event) {
        self.log.event(event);
        let Params { format, buffer_bytes, .. } = *self.asked;
        let text = match event {
            Event::Interval(interval) => Span::of(&interval.total, self.asked)
                .map(|span| self.running_total.line_for(&span, format, buffer_bytes) + "\n"),
            Event::Finished(run) => {
                let speaker = Speaker::new(self.asked, Role::Client, None);
                let mut text: String =
                    run.warnings.iter().map(|it| speaker.warning(&it.message)).collect();
                text.extend(self.asked.interval.map(|_| "\n"));
                text.extend(result_line(run, &self.detail).map(|line| line + "\n"));
                text.extend(run.error.as_deref().map(|error| speaker.error(error)));
                Some(text)
            }
            _ => None,
        };
        // The receiver outlives the test.
        let _ = text.map(|text| self.lines.send(text));
    }

    fn nuttcp(&mut self, detail: &Detail) {
        self.detail = Detail { params: self.asked.clone(), ..detail.clone() };
    }
}

/// Runs the test, and stops it if the asker leaves.
pub fn run(
    context: &Context,
    control: &mut Control,
    asked: &Params,
    request: &Request,
    ticket: Ticket,
) {
    let (stop, (lines, told)) = (Cancel::new(), mpsc::channel());
    let measure = || {
        let (detail, running_total) = Default::default();
        let mut teller = Teller { asked, log: context.watch(), lines, detail, running_total };
        let mut record = RunBuilder::at_client(request, &mut teller);
        if let Err(failure) = run_client(request, &mut record, &stop) {
            record.fail(failure);
        }
        ticket.note_overlap(&mut record.run);
        record.finish();
    };
    control.probe(true);
    control.say(&acceptance(asked));
    thread::scope(|scope| {
        if let Err(error) = thread::Builder::new().name("relay".into()).spawn_scoped(scope, measure)
        {
            control.say(&Speaker::new(asked, Role::Client, None).error(&os::describe(&error)));
        }
        loop {
            match told.recv_timeout(Cancel::CHECK_EVERY) {
                Ok(text) => control.say(&text),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            let left = control.listen(Default::default()).is_err() || control.closed;
            if left || context.cancel.is_cancelled() || ticket.police(0).is_err() {
                stop.cancel();
            }
        }
    });
    drop(ticket);
    control.say(&format!("{END_OF_INTERVALS}\n"));
}
