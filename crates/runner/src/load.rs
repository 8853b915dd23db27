//! A test with a bulk transfer beside it, which is a second test to the same server.

use crate::{Measured, measure_with};
use engine::Cancel;
use model::{Cpu, Event, Plan, Request, Role, Run, Transport, Workload};
use protocols::{Client, NativeClient};
use session::{Error, ErrorCode, RunBuilder, Watcher};
use std::{
    any::Any,
    hash::{BuildHasher, RandomState},
    panic::resume_unwind,
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

pub struct Load<'a> {
    pub request: &'a Request,
    pub client: &'a (dyn Client + Sync),
    pub watcher: &'a mut (dyn Watcher + Send),
}

/// Tells the other test when its own is about to start, and may then wait for that one.
struct Synchronized<'a> {
    watcher: &'a mut dyn Watcher,
    ready: Option<Sender<()>>,
    other: Option<Receiver<()>>,
}

impl Watcher for Synchronized<'_> {
    fn event(&mut self, event: &Event) {
        self.watcher.event(event);
        // Either fails only if the other test has ended, which its result says.
        if let Some(ready) = self.ready.take_if(|_| matches!(event, Event::Started(_))) {
            let _ = ready.send(());
            let _ = self.other.take().map(|other| other.recv());
        }
    }

    fn detail(&mut self, detail: &dyn Any) {
        self.watcher.detail(detail);
    }
}

/// The test is set up on an unloaded path, then the load is, and the two start together. The load
/// is `None` if the test failed before that.
pub fn measure_under_load(
    request: &Request,
    client: &dyn Client,
    cancel: &Cancel,
    watcher: &mut dyn Watcher,
    load: Load,
) -> Result<(Measured, Option<Measured>), Error> {
    let [(test_ready, load_may_begin), (load_ready, test_may_start)] =
        [(); 2].map(|()| mpsc::channel());
    let (test_cancel, load_cancel) = (&cancel.child(), &cancel.child());
    let run_load = move || {
        load_may_begin.recv().ok()?;
        let mut watcher =
            Synchronized { watcher: load.watcher, ready: Some(load_ready), other: None };
        let measured = measure_with(load.request, load.client, load_cancel, &mut watcher);
        // Without its load, the test would measure something else.
        if measured.run.error.is_some() {
            test_cancel.cancel();
        }
        Some(measured)
    };
    thread::scope(|scope| {
        let load = thread::Builder::new().spawn_scoped(scope, run_load);
        let load = load.map_err(Error::cannot("start a thread for the load"))?;
        let mut watcher =
            Synchronized { watcher, ready: Some(test_ready), other: Some(test_may_start) };
        let test = measure_with(request, client, test_cancel, &mut watcher);
        drop(watcher);
        if test.run.plan.time.is_none() || !test.run.is_complete() {
            load_cancel.cancel();
        }
        Ok((test, load.join().unwrap_or_else(|panic| resume_unwind(panic))))
    })
}

/// The client for `--load`.
pub(crate) struct LoadedClient;

/// The transactions and the load, each with the settings that are its own.
fn parts(request: &Request) -> [Request; 2] {
    let plan = &request.plan;
    let shared = Plan {
        load: None,
        part_of: Some(RandomState::new().hash_one(()) as u32),
        ssh: None,
        trace: false,
        retry: None,
        ..plan.clone()
    };
    let transactions = Plan {
        rate_bits_per_second: None,
        fq_rate_bits_per_second: None,
        congestion: shared.congestion.clone().filter(|_| !plan.is_udp()),
        ..shared.clone()
    };
    // Unmarked, so that --dscp shows whether marking gets the requests past the load.
    let load = Plan {
        transport: if plan.is_udp() { Transport::Tcp } else { plan.transport },
        direction: plan.load.unwrap_or_default(),
        workload: Workload::Bulk,
        request_bytes: None,
        response_bytes: None,
        per_second: None,
        streams: 1,
        tos: None,
        dont_fragment: false,
        ..shared
    };
    [transactions, load].map(|plan| Request::new(request.target.clone(), plan))
}

impl Client for LoadedClient {
    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let ([test, load], (sender, events)) = (parts(request), mpsc::channel());
        let measure = move || {
            let mut of_load = |event: &Event| {
                if let Event::Interval(_) = event {
                    let _ = sender.send(event.clone());
                }
            };
            let load = Load { request: &load, client: &NativeClient, watcher: &mut of_load };
            let mut of_test = |event: &Event| _ = sender.send(event.clone());
            measure_under_load(&test, &NativeClient, cancel, &mut of_test, load)
        };
        let (test, load) = thread::scope(|scope| {
            let running = thread::Builder::new().spawn_scoped(scope, measure);
            let running = running.map_err(Error::cannot("start a thread"))?;
            for mut event in events.into_iter().filter(|event| !matches!(event, Event::Finished(_)))
            {
                if let Event::Started(started) = &mut event {
                    (started.id, started.plan.load) = (builder.run.id.clone(), request.plan.load);
                }
                builder.emit(&event);
            }
            running.join().unwrap_or_else(|panic| resume_unwind(panic))
        })?;
        let load_error =
            load.as_ref().and_then(|load| load.run.error.as_ref().zip(load.run.error_code));
        let load_error = load_error.filter(|(_, code)| *code != ErrorCode::Interrupted);
        let error = load_error.map(|(error, code)| Error::new(code, format!("--load: {error}")));
        join(&mut builder.run, test.run, load.map(|load| load.run));
        error.or(test.error).map_or(Ok(()), Err)
    }
}

fn join(run: &mut Run, test: Run, load: Option<Run>) {
    (run.client, run.server, run.cut_short) = (test.client, test.server, test.cut_short);
    run.transactions = test.transactions;
    let mut warnings = test.warnings;
    if let Some(load) = load {
        for role in [Role::Client, Role::Server] {
            let (cpu, other) = (&mut run.end_mut(role).cpu, load.end(role).and_then(|end| end.cpu));
            *cpu = cpu.zip(other).map(|(one, other)| total_cpu(one, other));
        }
        (run.up, run.down) = (load.up, load.down);
        // The symptoms are judged again on the whole.
        let is_symptom = |code: &str| analysis::symptoms::CODES.contains(&code);
        warnings.extend(load.warnings.into_iter().filter(|warning| !is_symptom(&warning.code)));
    }
    warnings.into_iter().for_each(|warning| run.warn(&warning.code, warning.message));
}

fn total_cpu(one: Cpu, other: Cpu) -> Cpu {
    let sum = |one: Option<f64>, other: Option<f64>| Some(one? + other?);
    Cpu {
        total_percent: one.total_percent + other.total_percent,
        user_percent: sum(one.user_percent, other.user_percent),
        system_percent: sum(one.system_percent, other.system_percent),
        cores: one.cores,
    }
}
