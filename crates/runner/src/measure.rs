//! The one step that everything else builds on: a request goes in, events and a `Run` come out.

use engine::Cancel;
use model::{Cpu, Directions, Event, Request, Role, Run};
use protocols::{RunBuilder, Watcher};

/// Never fails: what went wrong is in the run. `Finished` is always the last event.
pub fn measure(request: &Request, cancel: &Cancel, on_event: &mut dyn FnMut(&Event)) -> Run {
    measure_for(request, cancel, &mut |event: &Event| on_event(event))
}

/// The same for a drop-in, which hears more than the events.
pub fn measure_for(request: &Request, cancel: &Cancel, watcher: &mut dyn Watcher) -> Run {
    let mut record = RunBuilder::at_client(request, watcher);
    match request.plan.ssh {
        _ if request.target.is_bluetooth() => run_on_device(request, &mut record, cancel),
        Some(_) => run_on_own_server(request, &mut record, cancel),
        None => run_phases(request, &mut record, cancel),
    }
    record.finish()
}

/// The run names the device that was found, so that its history and a rerun are about that one.
fn run_on_device(request: &Request, record: &mut RunBuilder, cancel: &Cancel) {
    match protocols::rfcomm::find(request, cancel) {
        Ok(target) => {
            record.run.target = target.clone();
            run_phases(&Request { target, ..request.clone() }, record, cancel);
        }
        Err(error) => record.fail(error),
    }
}

fn run_phases(request: &Request, record: &mut RunBuilder, cancel: &Cancel) {
    if request.plan.trace {
        add_route(request, &mut record.run, cancel);
    }
    let phases = match request.plan.direction {
        Directions::Both => vec![Directions::Up, Directions::Down],
        single => vec![single],
    };
    for direction in phases {
        if cancel.is_cancelled() {
            record.run.cut_short = true;
            break;
        }
        let mut phase = request.clone();
        phase.plan.direction = direction;
        let earlier_cpu = [Role::Client, Role::Server]
            .map(|role| (role, record.run.end(role).and_then(|end| end.cpu)));
        if let Err(error) = run_phase(&phase, record, cancel) {
            record.fail(error);
            break;
        }
        for (role, earlier) in earlier_cpu {
            if let Some(earlier) = earlier {
                let cpu = &mut record.run.end_mut(role).cpu;
                *cpu = cpu.map(|later| mean_cpu(earlier, later));
            }
        }
    }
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

fn run_phase(request: &Request, record: &mut RunBuilder, cancel: &Cancel) -> Result<(), String> {
    match request.target.scheme.is_peer() {
        true => protocols::run_client(request, record, cancel),
        false => transfer(request, record, cancel),
    }
}

#[cfg(feature = "transfer")]
fn transfer(request: &Request, record: &mut RunBuilder, cancel: &Cancel) -> Result<(), String> {
    record
        .lend(|run, emit| transfer::transfer(request, run, cancel, emit))
        .map_err(|error| error.to_string())
}

#[cfg(not(feature = "transfer"))]
fn transfer(_: &Request, _: &mut RunBuilder, _: &Cancel) -> Result<(), String> {
    Err("this build of goodput has no file transfers; build it with the feature 'agentless'".into())
}

#[cfg(feature = "transfer")]
fn run_on_own_server(request: &Request, record: &mut RunBuilder, cancel: &Cancel) {
    match crate::remote::start_server(request, cancel) {
        Ok(server) => {
            // The run keeps the host as it was typed, since repeating it may need an SSH alias.
            record.run.target.scheme = server.target.scheme;
            let request = Request { target: server.target.clone(), ..request.clone() };
            run_phases(&request, record, cancel);
        }
        Err(error) => record.fail(error),
    }
}

#[cfg(not(feature = "transfer"))]
fn run_on_own_server(_: &Request, record: &mut RunBuilder, _: &Cancel) {
    record.fail("this build of goodput has no --ssh; build it with the feature 'agentless'");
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
