//! A test that one goodput asks another to run against a third host, with its events relayed.

use super::{ClientOptions, Error, client, control::Control};
use crate::{
    RunBuilder,
    server::{Context, Ticket, third_party},
};
use engine::Cancel;
use model::{Directions, Event, Plan, Request, Run};
use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, Extras, Message, Parameters,
    extension::{Note, Relay, Token},
};

const STEP: &str = "it to run the test";
const SIGN_OF_LIFE: Duration = Duration::from_secs(1);

/// Asks `server` to run `request`, and takes its result into `record`.
pub(crate) fn ask(
    server: &Request,
    request: &Request,
    record: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let refused = |reason: &str| Error::Refused(reason.into());
    let token = request
        .plan
        .token
        .as_ref()
        .ok_or_else(|| refused("set GOODPUT_TOKEN to the server's token"))?;
    let login = client::login(&server.plan)?;
    let (_, mut control) = client::connect(
        server,
        &ClientOptions::default(),
        Cookie::from_random(crate::random()?),
        cancel,
    )?;
    control.timeout = control.timeout.max(3 * SIGN_OF_LIFE);
    let mut parameters = Parameters::offering(&Plan::default(), Extras::default(), login);
    if let Some(offer) = &mut parameters.offer {
        let plan = Plan { server_key: None, username: None, ..request.plan.clone() };
        offer.relay = Some(Box::new(Relay { target: request.target.clone(), plan }));
    }
    control.send(Message::Parameters(Box::new(parameters)))?;
    loop {
        let message = match control.next_by(Instant::now() + control.timeout, STEP) {
            Err(Error::Interrupted) => {
                control.cancel = None;
                control.send(Note::Stop)?;
                continue;
            }
            message => message?.ok_or_else(|| control.silent(STEP))?,
        };
        match message {
            Message::Note(Note::Challenge { nonce }) => {
                control.send(Note::Proof {
                    proof: third_party::proof(token, &nonce, &request.target),
                })?;
            }
            Message::Note(Note::Queued { position }) => {
                record.watcher.event(&Event::Queued { position })
            }
            Message::Note(Note::Event { event }) => match *event {
                Event::Finished(run) => return adopt(*run, record),
                Event::Started(mut started) => {
                    started.id = record.run.id.clone();
                    record.watcher.event(&Event::Started(started));
                }
                event => record.watcher.event(&event),
            },
            Message::Note(_) => {}
            _ => {
                return Err(refused(
                    "that is not a goodput server, and iperf3 runs no tests for others",
                ));
            }
        }
    }
}

fn adopt(theirs: Run, record: &mut RunBuilder) -> Result<(), Error> {
    let run = &mut record.run;
    (run.source, run.client, run.server) = (theirs.source, theirs.client, theirs.server);
    run.up = theirs.up.or(run.up.take());
    run.down = theirs.down.or(run.down.take());
    run.cut_short |= theirs.cut_short;
    theirs.warnings.into_iter().for_each(|warning| run.warn(&warning.code, warning.message));
    theirs.error.map_or(Ok(()), |error| Err(Error::Refused(error)))
}

/// Checks the asker's token and target, and gives the request to run.
pub(super) fn permit(
    context: &Context,
    control: &mut Control,
    relay: &Relay,
) -> Result<Request, Error> {
    const STEP: &str = "the proof of its token";
    const FAILURE_TAKES: Duration = Duration::from_millis(500);
    let config = &context.config;
    let policy =
        config.third_party.as_ref().ok_or(Error::Denied(third_party::ThirdParty::OFF.into()))?;
    let nonce: Token = crate::random()?;
    control.send(Note::Challenge { nonce })?;
    match control
        .next_by(Instant::now() + control.timeout, STEP)?
        .ok_or_else(|| control.silent(STEP))?
    {
        Message::Note(Note::Proof { proof }) if policy.accepts(&nonce, &relay.target, &proof) => {}
        _ => {
            context.cancel.sleep(FAILURE_TAKES);
            return Err(Error::Denied("the token is not the server's".into()));
        }
    }
    if relay.plan.direction == Directions::Both {
        return Err(Error::Denied("a relayed test has one direction, or both at once".into()));
    }
    policy.permit(&relay.target, &relay.plan, &config.local, &config.limits).map_err(Error::Denied)
}

/// Runs the test and passes its events on. It stops when the asker does, or is gone.
pub(super) fn run(
    context: &Context,
    control: &mut Control,
    request: &Request,
    ticket: &Ticket,
) -> Result<(), Error> {
    let (stop, notify) = (Cancel::new(), control.notify.clone());
    let (sender, events) = mpsc::channel();
    let measure = || {
        let mut log = context.watch();
        let mut watcher = |event: &Event| {
            log.event(event);
            // The receiver outlives this thread.
            let _ = sender.send(event.clone());
            notify.wake();
        };
        let mut record = RunBuilder::at_client(request, &mut watcher);
        if let Err(error) = crate::run_client(request, &mut record, &stop) {
            record.fail(error);
        }
        ticket.note_overlap(&mut record.run);
        record.finish();
    };
    control.probe(Some(control.timeout));
    thread::scope(|scope| {
        let measuring = thread::Builder::new().name("relay".into()).spawn_scoped(scope, measure)?;
        let mut spoke = Instant::now();
        let mut forward = || loop {
            let finished = measuring.is_finished();
            for event in events.try_iter() {
                let is_last = matches!(event, Event::Finished(_));
                control.send(Note::Event { event: Box::new(event) })?;
                if is_last {
                    return Ok(());
                }
            }
            if finished {
                return Err(Error::Stream("the relayed test ended without a result".into()));
            } else if control.poll(STEP)?.is_some() || context.cancel.is_cancelled() {
                stop.cancel();
            }
            ticket.police(0)?;
            if spoke.elapsed() >= SIGN_OF_LIFE {
                spoke = Instant::now();
                control.send(Note::Alive)?;
            }
            control.notify.wait(None);
        };
        let result = forward();
        stop.cancel();
        result
    })
}
