//! The one step that everything else builds on: a request goes in, events and a `Run` come out.

use engine::Cancel;
use model::{Cpu, Directions, Event, Request, Role, Run};
use protocols::{Client, NativeClient};
use session::{Error, RunBuilder, Watcher};

/// Never fails: what went wrong is in the run. `Finished` is always the last event.
pub fn measure(request: &Request, cancel: &Cancel, on_event: &mut dyn FnMut(&Event)) -> Run {
    measure_with(request, &NativeClient, cancel, &mut |event: &Event| on_event(event)).run
}

pub struct Measured {
    pub run: Run,
    /// The error whose words are in the run, with its code.
    pub error: Option<Error>,
}

/// The same with a drop-in's own `client` for a test server, and a watcher of more than the events.
pub fn measure_with(
    request: &Request,
    client: &dyn Client,
    cancel: &Cancel,
    watcher: &mut dyn Watcher,
) -> Measured {
    let mut builder = RunBuilder::at_client(request, watcher);
    let client = if request.target.scheme.is_peer() { client } else { &FileClient };
    let error = match request.plan.ssh {
        Some(_) => run_on_own_server(request, client, &mut builder, cancel),
        None => locate_and_run(request, client, &mut builder, cancel),
    }
    .err();
    error.iter().for_each(|error| builder.fail(error));
    Measured { run: builder.finish(), error }
}

/// The run names the target that was found, so that its history and a rerun are about that one.
fn locate_and_run(
    request: &Request,
    client: &dyn Client,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let Some(target) = protocols::locate(request, cancel)? else {
        return run_phases(request, client, builder, cancel);
    };
    builder.run.target = target.clone();
    run_phases(&Request { target, ..request.clone() }, client, builder, cancel)
}

fn run_phases(
    request: &Request,
    client: &dyn Client,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    if request.plan.trace {
        add_route(request, &mut builder.run, cancel);
    }
    let phases = match request.plan.direction {
        Directions::Both if !client.takes_both_directions() => {
            vec![Directions::Up, Directions::Down]
        }
        single => vec![single],
    };
    for direction in phases {
        if cancel.is_cancelled() {
            builder.run.cut_short = true;
            break;
        }
        let mut phase = request.clone();
        phase.plan.direction = direction;
        let earlier_cpu = [Role::Client, Role::Server]
            .map(|role| (role, builder.run.end(role).and_then(|end| end.cpu)));
        client.run(&phase, builder, cancel)?;
        for (role, earlier) in earlier_cpu {
            if let Some(earlier) = earlier {
                let cpu = &mut builder.run.end_mut(role).cpu;
                *cpu = cpu.map(|later| mean_cpu(earlier, later));
            }
        }
    }
    Ok(())
}

fn mean_cpu(one: Cpu, other: Cpu) -> Cpu {
    let mean = |one: Option<f64>, other: Option<f64>| Some(one?.midpoint(other?));
    Cpu {
        total_percent: one.total_percent.midpoint(other.total_percent),
        user_percent: mean(one.user_percent, other.user_percent),
        system_percent: mean(one.system_percent, other.system_percent),
        cores: other.cores,
    }
}

struct FileClient;

impl Client for FileClient {
    #[cfg(feature = "transfer")]
    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        transfer::transfer(request, builder, cancel)
    }

    #[cfg(not(feature = "transfer"))]
    fn run(&self, _: &Request, _: &mut RunBuilder, _: &Cancel) -> Result<(), Error> {
        Err(left_out("file transfers"))
    }
}

#[cfg(feature = "transfer")]
fn run_on_own_server(
    request: &Request,
    client: &dyn Client,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let server = crate::remote::start_server(request, cancel)?;
    // The run keeps the host as it was typed, since repeating it may need an SSH alias.
    builder.run.target.scheme = server.target.scheme;
    let request = Request { target: server.target.clone(), ..request.clone() };
    run_phases(&request, client, builder, cancel)
}

#[cfg(not(feature = "transfer"))]
fn run_on_own_server(
    _: &Request,
    _: &dyn Client,
    _: &mut RunBuilder,
    _: &Cancel,
) -> Result<(), Error> {
    Err(left_out("--ssh"))
}

#[cfg(not(feature = "transfer"))]
fn left_out(what: &str) -> Error {
    Error::unsupported(format!(
        "this build of goodput has no {what}; build it with the feature 'agentless'"
    ))
}

#[cfg(feature = "transfer")]
fn add_route(request: &Request, run: &mut Run, cancel: &Cancel) {
    match crate::trace::trace_route(&request.target, &request.plan, cancel) {
        Ok(route) => run.route = Some(route),
        Err(error) => run.warn("no-route", format!("the route was not traced: {error}")),
    }
}

#[cfg(not(feature = "transfer"))]
fn add_route(_: &Request, run: &mut Run, _: &Cancel) {
    run.warn("no-route", "the route was not traced: this build lacks the feature 'agentless'");
}
