//! One transfer from start to end: prepare, run the streams, clean up, fill in the result.

use crate::{
    Error,
    job::{Channel, Job, parallel_map},
    output::{Output, Part},
    share::Share,
    stream::TransferStream,
};
use engine::{Cancel, Group, Notify, Origin, Outcome};
use model::{
    Basis, Cpu, Direction, Directions, Event, Flow, Request, Run, Scheme, Side, Started,
    units::format_size,
};
use std::{
    sync::{Arc, OnceLock, mpsc},
    time::{Duration, Instant},
};

/// Measures one direction of a file target, emitting `Started` and `Interval`. On failure `run`
/// gets no flow.
pub fn transfer(
    request: &Request,
    run: &mut Run,
    cancel: &Cancel,
    emit: &mut dyn FnMut(&Event),
) -> Result<(), Error> {
    let mut job = Job::new(request, run.plan.direction == Directions::Both, cancel)?;
    let result = measure(&mut job, run, emit);
    for warning in job.warnings {
        run.warn(&warning.code, warning.message);
    }
    *run.flow_mut(job.direction) = Some(result.map_err(|error| error.unless_cancelled(cancel))?);
    Ok(())
}

fn measure(job: &mut Job, run: &mut Run, emit: &mut dyn FnMut(&Event)) -> Result<Flow, Error> {
    let kept = job.plan.output.as_deref().filter(|_| job.direction == Direction::Down);
    let output = kept.map(Output::create).transpose()?;
    let streams = match job.request.target.scheme {
        Scheme::Sftp => crate::sftp::prepare(job),
        Scheme::Ftp | Scheme::Ftps => crate::ftp::prepare(job),
        Scheme::Http | Scheme::Https => crate::http::prepare(job),
        other => Err(Error::Unsupported(format!("{}:// is not a file server", other.name()))),
    }?;
    let tcp = streams.first().and_then(|stream| stream.tcp());
    run.client.program = Some(model::PROGRAM.into());
    run.client.address = tcp.as_deref().and_then(os::local_address);
    let server = run.server.get_or_insert_default();
    server.address = tcp.as_deref().and_then(os::remote_address);
    let round_trip = tcp.as_deref().and_then(os::tcp_info::read).and_then(|info| info.min_rtt);

    let (outcome, mut ended) =
        Running::start(job, streams, output.as_ref())?.watch(job, run, round_trip, emit);
    let helpers: Vec<_> = ended.iter().filter_map(|ended| ended.helper_cpu).collect();
    let program = ended.iter().find_map(|ended| ended.stream.server_program());
    run.server.get_or_insert_default().program = program;
    let failure = ended.iter_mut().find_map(|ended| ended.failure.take());
    let (contiguous_until, stopped) =
        (contiguous_until(&ended), ended.iter().any(|ended| ended.stopped));
    let interrupted = stopped && job.cancel.is_cancelled();
    clean_up(job, ended)?;
    failure.map_or(Ok(()), Err)?;

    let outcome = outcome?;
    let mut flow = flow_of(job, &outcome)?;
    run.client.cpu = cpu_of(job, &outcome, &helpers, &mut flow);
    run.cut_short |= interrupted;
    if let Some(output) = output {
        output.keep(contiguous_until)?;
    }
    if let Some(bytes) = contiguous_until {
        let message = format!("--output holds only the file's first {}", format_size(bytes));
        job.warn("partial-output", message);
    }
    if !stopped {
        warn_if_file_shorter(job, &outcome.side);
    }
    Ok(flow)
}

fn warn_if_file_shorter(job: &mut Job, side: &Side) {
    let omitted: u64 = side.streams.iter().filter_map(|stream| stream.omitted_bytes).sum();
    let moved = side.bytes() + omitted;
    if let Some(asked) = job.request.plan.bytes.filter(|asked| moved < *asked) {
        let (moved, asked) = (format_size(moved), format_size(asked));
        job.warn("file-shorter", format!("the file ended after {moved} of the {asked} asked for"));
    }
}

/// A stream whose thread is done with it.
struct Ended {
    stream: Box<dyn Channel>,
    failure: Option<Error>,
    part: Option<Part>,
    /// Whether it was stopped before the end of its share.
    stopped: bool,
    /// The CPU time that another process, ssh, spent on the transfer.
    helper_cpu: Option<Duration>,
}

struct Running {
    group: Group,
    notify: Notify,
    first_byte: Arc<OnceLock<Instant>>,
    /// In the order of ending, so that the first failure is the cause of any others.
    ended: mpsc::Receiver<Ended>,
}

impl Running {
    fn start(
        job: &Job,
        streams: Vec<Box<dyn Channel>>,
        output: Option<&Output>,
    ) -> Result<Self, Error> {
        let work = match job.direction {
            Direction::Up => {
                // Making it takes a millisecond, which must not be timed.
                engine::payload::prepare(&job.plan, None);
                engine::Job::sending(job.direction, &job.plan)
            }
            Direction::Down => engine::Job::receiving(job.direction, &job.plan),
        };
        let (streams_count, origin) = (streams.len() as u32, Origin::Start);
        let work = engine::Job { streams: streams_count, origin, stop_at_time: true, ..work };
        let (notify, first_byte) = (Notify::new(), Arc::new(OnceLock::new()));
        let mut group = Group::new(work, notify.clone());
        let (report, ended) = mpsc::channel();
        let part_of =
            |stream: &dyn Channel| output.map(|output| output.part(stream.share().offset));
        let parts: Result<Vec<_>, _> = streams.iter().map(|s| part_of(&**s).transpose()).collect();
        for (id, (mut stream, part)) in (1..).zip(streams.into_iter().zip(parts?)) {
            let (notify, first_byte, report) = (notify.clone(), first_byte.clone(), report.clone());
            let tcp = stream.tcp();
            let work = move |worker: &mut engine::Worker| {
                let on_start = || {
                    first_byte.get_or_init(Instant::now);
                    notify.wake();
                };
                let cpu_before = stream.helper_cpu();
                let mut counted = TransferStream::new(worker, part, &on_start);
                let failure = stream.transfer(&mut counted).err();
                let failed = failure.as_ref().map(|error| std::io::Error::other(error.to_string()));
                let helper_cpu =
                    stream.helper_cpu().zip(cpu_before).map(|(now, then)| now.saturating_sub(then));
                let (stopped, part) = (counted.should_stop(), counted.part);
                let _ = report.send(Ended { stream, failure, part, stopped, helper_cpu });
                failed.map_or(Ok(()), Err)
            };
            let added = group.add_custom(id, tcp, Basis::Acknowledged, work);
            added.map_err(Error::system("start a thread"))?;
        }
        Ok(Self { group, notify, first_byte, ended })
    }

    /// Reports the intervals until every stream has ended.
    fn watch(
        self,
        job: &mut Job,
        run: &Run,
        round_trip: Option<Duration>,
        emit: &mut dyn FnMut(&Event),
    ) -> (Result<Outcome, Error>, Vec<Ended>) {
        let mut group = self.group;
        let mut started = false;
        loop {
            let done = group.is_done();
            if let Some(first_byte) = self.first_byte.get().filter(|_| !started) {
                started = true;
                group.start();
                job.stopwatch.asked(*first_byte);
                emit(&Event::Started(Box::new(started_event(job, run, &group))));
            }
            if done {
                break;
            }
            if job.cancel.is_cancelled() || group.error().is_some() {
                group.stop();
            }
            self.notify.wait(group.poll(&mut |interval| emit(&Event::Interval(interval))));
        }
        let ended: Vec<_> = self.ended.try_iter().collect();
        if let Some(error) = group.error() {
            return (Err(Error::Protocol(error.to_string())), ended);
        }
        // A download that was stopped lasted until then, even if its data had stalled before.
        // One that came in a single flight would otherwise be timed at the speed of memory.
        let measured = group.progress().measured.unwrap_or_default();
        let least = match ended.iter().any(|ended| ended.stopped) {
            true => job.plan.time.map_or(measured, |time| time.min(measured)),
            false => round_trip.unwrap_or_default(),
        };
        (Ok(group.finish(least, &mut |interval| emit(&Event::Interval(interval)))), ended)
    }
}

fn started_event(job: &Job, run: &Run, group: &Group) -> Started {
    Started {
        id: run.id.clone(),
        role: run.role,
        target: run.target.clone(),
        plan: job.plan.clone(),
        local_address: run.client.address,
        remote_address: run.server.as_ref().and_then(|server| server.address),
        streams: group.stream_ends().collect(),
    }
}

/// If `--output` is incomplete, the length of its beginning that has no gap.
fn contiguous_until(ended: &[Ended]) -> Option<u64> {
    let gap = |ended: &Ended| {
        let (Share { offset, bytes }, end) =
            (ended.stream.share(), ended.part.as_ref()?.contiguous_until);
        (ended.stopped && bytes != Some(end - offset)).then_some(end)
    };
    ended.iter().filter_map(gap).min()
}

fn clean_up(job: &mut Job, ended: Vec<Ended>) -> Result<(), Error> {
    let results = parallel_map(ended, |mut ended| Ok(ended.stream.clean_up()))?;
    for error in results.into_iter().filter_map(Result::err) {
        job.warn("remote-file-left", format!("a file may remain on the server: {error}"));
    }
    Ok(())
}

fn flow_of(job: &Job, outcome: &Outcome) -> Result<Flow, Error> {
    let side = &outcome.side;
    if side.bytes() == 0 || side.seconds == 0.0 {
        return Err(match job.plan.omit.is_zero() {
            _ if job.cancel.is_cancelled() => Error::Interrupted,
            true if job.plan.time.is_none() => crate::job::empty_file(),
            true => Error::Protocol("no data arrived within --time".into()),
            false => Error::Unsupported(
                "the transfer ended within --omit; shorten it, or move more data".into(),
            ),
        });
    }
    let flow = match job.direction {
        Direction::Up => Flow::from_sides(Some(side), None),
        Direction::Down => Flow::from_sides(None, Some(side)),
    };
    let flow = flow.ok_or(Error::Interrupted)?;
    Ok(Flow { startup: Some(job.stopwatch.startup), far_disk: job.far_disk, ..flow })
}

/// Over SFTP most of the work is ssh's, so a figure without it would mislead.
fn cpu_of(job: &Job, outcome: &Outcome, helpers: &[Duration], flow: &mut Flow) -> Option<Cpu> {
    let own = engine::cpu_use([outcome])?;
    if job.request.target.scheme != Scheme::Sftp {
        return Some(own);
    }
    let percent = |time: Duration| 100.0 * time.as_secs_f64() / outcome.busy.as_secs_f64();
    let path = if job.direction == Direction::Up { &mut flow.sender } else { &mut flow.receiver };
    let busiest = percent(*helpers.iter().max()?).round().min(100.0) as u32;
    path.busiest_thread_percent = path.busiest_thread_percent.max(Some(busiest));
    let total_percent = own.total_percent + percent(helpers.iter().sum());
    Some(Cpu { total_percent, user_percent: None, system_percent: None, ..own })
}
