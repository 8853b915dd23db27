//! nuttcp's third-party mode: the server tests against another, and relays the output.

use super::{Detail, control::Control, result_line};
use crate::server::{Context, TestSlot, relay};
use engine::Notify;
use model::{Event, Plan, Request, Role, Scheme, Target};
use session::{Error, Watcher};
use std::{
    any::Any,
    sync::mpsc,
    time::{Duration, Instant},
};
use wire::nuttcp::{END_OF_INTERVALS, LineFormatter, Params, Span, acceptance};

/// nuttcp cannot send the operator's token, so a list of client addresses stands in for it.
pub fn permit(context: &Context, params: &Params, host: &str) -> Result<Request, Error> {
    let config = &context.config;
    let policy = config
        .third_party
        .as_ref()
        .filter(|_| !config.limits.allow.is_empty() && config.auth.is_none());
    let off = "third-party tests are not allowed; the operator allows them with --allow-target and --allow";
    let policy = policy.ok_or_else(|| Error::denied(off))?;
    let target = Target::new(Scheme::Nuttcp, host, Scheme::Nuttcp.default_port());
    let plan = Plan { data_port: Some(params.port), ..params.plan() };
    policy.permit(&target, &plan, &config.local, &config.limits).map_err(Error::denied)
}

/// Turns the test's events into the lines that the requester prints.
struct LineWriter<'a> {
    asked: &'a Params,

    lines: mpsc::Sender<String>,
    detail: Detail,
    running_total: Span,
}

impl Watcher for LineWriter<'_> {
    fn event(&mut self, event: &Event) {
        let Params { format, buffer_bytes, .. } = *self.asked;
        let text = match event {
            Event::Interval(interval) => Span::of(&interval.total, self.asked)
                .map(|span| self.running_total.line_for(&span, format, buffer_bytes) + "\n"),
            Event::Finished(run) => {
                let formatter = LineFormatter::new(self.asked, Role::Client, None);
                let mut text: String =
                    run.warnings.iter().map(|it| formatter.warning(&it.message)).collect();
                text.extend(self.asked.interval.map(|_| "\n"));
                text.extend(result_line(run, &self.detail).map(|line| line + "\n"));
                text.extend(run.error.as_deref().map(|error| formatter.error(error)));
                Some(text)
            }
            _ => None,
        };
        // The receiver outlives the test.
        let _ = text.map(|text| self.lines.send(text));
    }

    fn detail(&mut self, detail: &dyn Any) {
        if let Some(detail) = detail.downcast_ref::<Detail>() {
            self.detail = Detail { params: self.asked.clone(), ..detail.clone() };
        }
    }
}

/// Runs the test, and stops it if the requester leaves.
pub fn run(
    context: &Context,
    control: &mut Control,
    asked: &Params,
    request: &Request,
    slot: TestSlot,
) {
    let ((lines, sent), (detail, running_total)) = (mpsc::channel(), Default::default());
    let (mut writer, mut limiter) =
        (LineWriter { asked, lines, detail, running_total }, slot.limiter());
    control.set_keepalive(Some(control.timeout));
    control.send(&acceptance(asked));
    let relayed = relay::run(context, request, &slot, &Notify::new(), &mut writer, |test| {
        sent.try_iter().for_each(|text| control.send(&text));
        let left = control.listen(Duration::ZERO).is_err() || control.closed;
        if left || limiter.check(0, Instant::now()).is_err() {
            test.cancel();
        }
        Ok(())
    });
    if let Err(error) = relayed {
        control.send(&LineFormatter::new(asked, Role::Client, None).error(&error.to_string()));
    }
    drop(slot);
    control.send(&format!("{END_OF_INTERVALS}\n"));
}
