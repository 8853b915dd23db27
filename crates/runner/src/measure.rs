//! The one step that everything else builds on: a request goes in, events and a `Run` come out.

use crate::load::LoadedClient;
use engine::Cancel;
use model::{Cpu, Direction, Directions, Event, Request, Role, Run};
use os::replace::Replacement;
use protocols::{Client, NativeClient};
use session::{Error, RunBuilder, Watcher};

/// Never fails: what went wrong is in the run. `Finished` is always the last event.
pub fn measure(request: &Request, cancel: &Cancel, on_event: &mut dyn FnMut(&Event)) -> Run {
    measure_natively(request, cancel, on_event).run
}

pub(crate) fn measure_natively(
    request: &Request,
    cancel: &Cancel,
    on_event: &mut dyn FnMut(&Event),
) -> Measured {
    let test = |mut watcher: &mut dyn FnMut(&Event)| {
        let mut builder = RunBuilder::at_client(request, &mut watcher);
        let result = with_output(request, &mut builder, |request, builder| {
            run(request, &NativeClient, builder, cancel)
        });
        Measured::of(builder, result)
    };
    crate::events::forward(test, on_event).unwrap_or_else(|error| {
        Measured::of(
            RunBuilder::at_client(request, &mut |event: &Event| on_event(event)),
            Err(error),
        )
    })
}

pub struct Measured {
    pub run: Run,
    /// The error whose words are in the run, with its code.
    pub error: Option<Error>,
}

impl Measured {
    fn of(mut builder: RunBuilder, result: Result<(), Error>) -> Self {
        let error = result.err();
        error.iter().for_each(|error| builder.fail(error));
        Self { run: builder.finish(), error }
    }
}

/// The same with a drop-in's own `client` for a test server, and a watcher of more than the events.
/// It writes a download in place, as the original programs do.
pub fn measure_with(
    request: &Request,
    client: &dyn Client,
    cancel: &Cancel,
    watcher: &mut dyn Watcher,
) -> Measured {
    let mut builder = RunBuilder::at_client(request, watcher);
    let result = run(request, client, &mut builder, cancel);
    Measured::of(builder, result)
}

/// Lets a test server's download take the name of `--output` only once it has succeeded. A file
/// transfer sees to that itself, since it knows whether the file is whole.
fn with_output(
    request: &Request,
    builder: &mut RunBuilder,
    run: impl FnOnce(&Request, &mut RunBuilder) -> Result<(), Error>,
) -> Result<(), Error> {
    let Some(path) = request.plan.output.as_ref().filter(|_| request.target.scheme.is_peer())
    else {
        return run(request, builder);
    };
    let cannot_write = || Error::cannot(format!("write --output {}", path.display()));
    let replacement = Replacement::new(path).map_err(cannot_write())?;
    let mut request = request.clone();
    request.plan.temporary_output = Some(replacement.path().into());
    builder.run.plan.temporary_output.clone_from(&request.plan.temporary_output);
    let result = run(&request, builder);
    let run = &mut builder.run;
    run.plan.temporary_output = None;
    if result.is_err() || run.error.is_some() || run.lack_of_data().is_some() || run.down.is_none()
    {
        let [temporary, named] = [replacement.path(), path].map(|path| path.display().to_string());
        let renamed = |message: &str| message.replace(&temporary, &named);
        run.error = run.error.as_deref().map(renamed);
        return result.map_err(|error| error.map(renamed));
    }
    match replacement.refuses_fragment().filter(|_| run.cut_short) {
        Some(warning) => run.warnings.push(warning),
        None => replacement.commit().map_err(cannot_write())?,
    }
    Ok(())
}

fn run(
    request: &Request,
    client: &dyn Client,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let client: &dyn Client = match request.plan.load {
        _ if !request.target.scheme.is_peer() => &FileClient,
        Some(_) if request.plan.from.is_none() => &LoadedClient,
        _ => client,
    };
    match request.plan.ssh {
        Some(_) => run_on_own_server(request, client, builder, cancel),
        None => locate_and_run(request, client, builder, cancel),
    }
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
        crate::retry::run(&phase, client, builder, cancel)?;
        let seconds = [Direction::Up, Direction::Down]
            .map(|way| builder.run.flow(way).map_or(0.0, |flow| flow.total.seconds));
        for (role, earlier) in earlier_cpu {
            if let Some(earlier) = earlier {
                let cpu = &mut builder.run.end_mut(role).cpu;
                *cpu = cpu.map(|later| mean_cpu([earlier, later], seconds));
            }
        }
    }
    Ok(())
}

/// Each direction counts for as long as it took.
fn mean_cpu([up, down]: [Cpu; 2], [up_seconds, down_seconds]: [f64; 2]) -> Cpu {
    let down_share =
        if down_seconds > 0.0 { down_seconds / (up_seconds + down_seconds) } else { 0.0 };
    let mean = |up: f64, down: f64| up + (down - up) * down_share;
    let mean_of_known = |up: Option<f64>, down: Option<f64>| Some(mean(up?, down?));
    Cpu {
        total_percent: mean(up.total_percent, down.total_percent),
        user_percent: mean_of_known(up.user_percent, down.user_percent),
        system_percent: mean_of_known(up.system_percent, down.system_percent),
        cores: down.cores,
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Uploads for 1 s at 80% of a core, and downloads for 3 s at 20%.
    struct Asymmetric;

    impl Client for Asymmetric {
        fn run(&self, phase: &Request, builder: &mut RunBuilder, _: &Cancel) -> Result<(), Error> {
            let way = phase.plan.direction.each()[0];
            let (seconds, percent) = if way == Direction::Up { (1.0, 80.0) } else { (3.0, 20.0) };
            builder.run.flow_mut(way).insert(Default::default()).total.seconds = seconds;
            let cpu =
                Cpu { total_percent: percent, user_percent: Some(percent / 2.0), ..Cpu::default() };
            for role in [Role::Client, Role::Server] {
                builder.run.end_mut(role).cpu = Some(cpu);
            }
            Ok(())
        }
    }

    #[test]
    fn case_55_cpu_use_of_both_directions_is_weighted_by_time() {
        let mut request = Request::default();
        request.plan.direction = Directions::Both;
        let run = measure_with(&request, &Asymmetric, &Cancel::new(), &mut |_: &Event| {}).run;
        let mean = Cpu { total_percent: 35.0, user_percent: Some(17.5), ..Cpu::default() };
        assert_eq!((run.client.cpu, run.server.unwrap().cpu), (Some(mean), Some(mean)));
    }
}
