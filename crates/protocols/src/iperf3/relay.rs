//! A test that one goodput asks another to run against a third host, with its events relayed.

use super::{ClientOptions, client, control::Control};
use crate::server::{Context, TestSlot, relay, third_party};
use engine::Cancel;
use model::{Directions, Event, Plan, Request, Run};
use session::{Error, ErrorCode, RunBuilder};
use std::{
    sync::mpsc,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, Extras, Message, Parameters,
    extension::{Note, Relay, Token},
};

const STEP: &str = "it to run the test";
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Asks `server` to run `request`, and takes its result into `record`.
pub(crate) fn ask(
    server: &Request,
    request: &Request,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let token = request
        .plan
        .token
        .as_ref()
        .ok_or_else(|| Error::denied("set GOODPUT_TOKEN to the server's token"))?;
    let login = client::login(&server.plan)?;
    let (_, mut control) = client::connect(
        server,
        &ClientOptions::default(),
        Cookie::from_random(crate::random()?),
        cancel,
    )?;
    control.timeout = control.timeout.max(3 * HEARTBEAT);
    let mut parameters = Parameters::offering(&Plan::default(), Extras::default(), login);
    if let Some(offer) = &mut parameters.offer {
        let plan = Plan { server_key: None, username: None, ..request.plan.clone() };
        offer.relay = Some(Box::new(Relay {
            target: request.target.clone(),
            plan,
            hold: request.plan.hold_start,
        }));
    }
    control.send(Message::Parameters(Box::new(parameters)))?;
    loop {
        let message = match control.next_by(Instant::now() + control.timeout, STEP) {
            Err(error) if error.is_interrupted() => {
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
                builder.watcher.event(&Event::Queued { position })
            }
            Message::Note(Note::Event { event }) => match *event {
                Event::Finished(run) => return adopt(*run, builder),
                // One that knows no requests takes the plan for a transfer.
                Event::Started(started) if started.plan.workload != request.plan.workload => {
                    return Err(super::errors::no_transactions(&request.plan, Some("goodput")));
                }
                Event::Started(mut started) => {
                    started.id = builder.run.id.clone();
                    started.plan.from.clone_from(&request.plan.from);
                    builder.watcher.event(&Event::Started(started));
                }
                event => builder.watcher.event(&event),
            },
            Message::Note(Note::Holding) => control.send(Note::Go)?,
            Message::Note(_) => {}
            _ => {
                return Err(Error::unsupported(
                    "that is not a goodput server, and iperf3 runs no tests for others",
                ));
            }
        }
    }
}

fn adopt(theirs: Run, builder: &mut RunBuilder) -> Result<(), Error> {
    let run = &mut builder.run;
    (run.source, run.client, run.server) = (theirs.source, theirs.client, theirs.server);
    run.up = theirs.up.or(run.up.take());
    run.down = theirs.down.or(run.down.take());
    run.transactions = theirs.transactions;
    run.cut_short |= theirs.cut_short;
    theirs.warnings.into_iter().for_each(|warning| run.warn(&warning.code, warning.message));
    let code = theirs.error_code.unwrap_or(ErrorCode::Terminated);
    theirs.error.map_or(Ok(()), |error| Err(Error::new(code, error)))
}

/// Checks the requester's token and target, and gives the request to run.
pub(super) fn permit(
    context: &Context,
    control: &mut Control,
    relay: &Relay,
) -> Result<Request, Error> {
    const STEP: &str = "the proof of its token";
    const FAILURE_DELAY: Duration = Duration::from_millis(500);
    let config = &context.config;
    let policy = config.third_party.as_ref().ok_or(Error::denied(third_party::ThirdParty::OFF))?;
    let nonce: Token = crate::random()?;
    control.send(Note::Challenge { nonce })?;
    match control
        .next_by(Instant::now() + control.timeout, STEP)?
        .ok_or_else(|| control.silent(STEP))?
    {
        Message::Note(Note::Proof { proof }) if policy.accepts(&nonce, &relay.target, &proof) => {}
        _ => {
            context.cancel.sleep(FAILURE_DELAY);
            return Err(Error::denied("the token is not the server's"));
        }
    }
    if relay.plan.direction == Directions::Both {
        return Err(Error::denied("a relayed test has one direction, or both at once"));
    }
    let permitted = policy.permit(&relay.target, &relay.plan, &config.local, &config.limits);
    let mut request = permitted.map_err(Error::denied)?;
    request.plan.hold_start = relay.hold;
    Ok(request)
}

/// Runs the test and passes its events on. It stops when the requester does, or is gone.
pub(super) fn run(
    context: &Context,
    control: &mut Control,
    request: &Request,
    slot: &TestSlot,
) -> Result<(), Error> {
    let ((sender, events), (go, may_go)) = (mpsc::channel(), mpsc::channel());
    let (notify, mut limiter, mut last_sent) =
        (control.notify.clone(), slot.limiter(), Instant::now());
    let (hold, wake) = (request.plan.hold_start, notify.clone());
    // The receivers outlive the test.
    let mut watcher = move |event: &Event| {
        // A released goodput cannot read this event.
        if !matches!(event, Event::Stalled { .. }) {
            let _ = sender.send(Note::Event { event: Box::new(event.clone()) });
        }
        if hold && matches!(event, Event::Started(_)) {
            let _ = sender.send(Note::Holding);
            wake.wake();
            let _ = may_go.recv_timeout(Plan::MAX_HOLD);
        }
    };
    control.set_keepalive(Some(control.timeout));
    relay::run(context, request, slot, &notify, &mut watcher, |test| {
        events.try_iter().try_for_each(|note| control.send(note))?;
        match control.poll(STEP)? {
            Some(Message::Note(Note::Go)) => _ = go.send(()),
            Some(_) => test.cancel(),
            None => {}
        }
        limiter.check(0, Instant::now())?;
        if last_sent.elapsed() >= HEARTBEAT {
            last_sent = Instant::now();
            control.send(Note::Alive)?;
        }
        Ok(())
    })
}
