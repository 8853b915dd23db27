//! One transfer from start to end: prepare, run the streams, clean up, fill in the result.

use crate::{
    Error,
    data_phase::{Ended, Transferred, run_streams},
    errors,
    job::{Job, parallel_map},
    output::Output,
    share::Share,
};
use engine::{Cancel, Outcome};
use model::{Cpu, Direction, Directions, Flow, Request, Scheme, Side, units::format_size};
use session::RunBuilder;
use std::time::Duration;

/// Measures one direction of a file target, emitting `Started` and `Interval`. On failure `run`
/// gets no flow.
pub fn transfer(request: &Request, builder: &mut RunBuilder, cancel: &Cancel) -> Result<(), Error> {
    let mut job = Job::new(request, builder.run.plan.direction == Directions::Both, cancel)?;
    let result = measure(&mut job, builder);
    let run = &mut builder.run;
    for warning in job.warnings {
        run.warn(&warning.code, warning.message);
    }
    *run.flow_mut(job.direction) =
        Some(result.map_err(|error| errors::unless_cancelled(error, cancel))?);
    Ok(())
}

fn measure(job: &mut Job, builder: &mut RunBuilder) -> Result<Flow, Error> {
    let kept = job.plan.output.as_deref().filter(|_| job.direction == Direction::Down);
    let output = kept.map(Output::create).transpose()?;
    let streams = match job.request.target.scheme {
        Scheme::Sftp => crate::sftp::prepare(job),
        Scheme::Ftp | Scheme::Ftps => crate::ftp::prepare(job),
        Scheme::Http | Scheme::Https => crate::http::prepare(job),
        other => Err(Error::unsupported(format!("{}:// is not a file server", other.name()))),
    }?;
    let tcp = streams.first().and_then(|stream| stream.tcp());
    let run = &mut builder.run;
    run.client.address = tcp.as_deref().and_then(os::local_address);
    let server = run.server.get_or_insert_default();
    server.address = tcp.as_deref().and_then(os::remote_address);
    let round_trip = tcp.as_deref().and_then(os::tcp_info::read).and_then(|info| info.min_rtt);

    let Transferred { result, outcome, mut ended } =
        run_streams(job, streams, output.as_ref(), round_trip, builder)?;
    // Over SFTP it is known only with ssh's part.
    let run = &mut builder.run;
    let own_cpu = run.client.cpu.take();
    let helpers: Vec<_> = ended.iter().filter_map(|ended| ended.helper_cpu).collect();
    let program = ended.iter().find_map(|ended| ended.stream.server_program());
    run.server.get_or_insert_default().program = program;
    let failure = ended.iter_mut().find_map(|ended| ended.failure.take());
    let (contiguous_until, stopped) =
        (contiguous_until(&ended), ended.iter().any(|ended| ended.stopped));
    let interrupted = stopped && job.cancel.is_cancelled();
    clean_up(job, ended)?;
    failure.map_or(Ok(()), Err)?;

    result?;
    let mut flow = flow_of(job, &outcome)?;
    run.client.cpu = own_cpu.and_then(|own| cpu_of(job, own, &outcome, &helpers, &mut flow));
    run.cut_short |= interrupted;
    if let Some(output) = output {
        keep_output(job, output, contiguous_until)?;
    }
    if !stopped {
        warn_if_file_shorter(job, &outcome.side);
    }
    Ok(flow)
}

fn keep_output(job: &mut Job, output: Output, partial_bytes: Option<u64>) -> Result<(), Error> {
    if let Some(bytes) = partial_bytes {
        if let Some(warning) = output.replacement.refuses_fragment() {
            job.warnings.push(warning);
            return Ok(());
        }
        let message = format!("--output holds only the file's first {}", format_size(bytes));
        job.warn("partial-output", message);
    }
    output.keep(partial_bytes)
}

fn warn_if_file_shorter(job: &mut Job, side: &Side) {
    let omitted: u64 = side.streams.iter().filter_map(|stream| stream.omitted_bytes).sum();
    let moved = side.bytes() + omitted;
    if let Some(asked) = job.request.plan.bytes.filter(|asked| moved < *asked) {
        let [moved, asked] =
            [moved, asked].map(|bytes| model::units::format_size_like(bytes, Some(asked)));
        job.warn("file-shorter", format!("the file ended after {moved} of the {asked} asked for"));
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
            _ if job.cancel.is_cancelled() => errors::interrupted(),
            true if job.plan.time.is_none() => crate::job::empty_file(),
            true => Error::protocol("no data arrived within --time"),
            false => Error::unsupported(
                "the transfer ended within --omit; shorten it, or move more data",
            ),
        });
    }
    let flow = match job.direction {
        Direction::Up => Flow::from_sides(Some(side), None),
        Direction::Down => Flow::from_sides(None, Some(side)),
    };
    let flow = flow.ok_or(errors::interrupted())?;
    Ok(Flow { startup: Some(job.stopwatch.startup), far_disk: job.far_disk, ..flow })
}

/// Over SFTP most of the work is ssh's, so a figure without it would mislead.
fn cpu_of(
    job: &Job,
    own: Cpu,
    outcome: &Outcome,
    helpers: &[Duration],
    flow: &mut Flow,
) -> Option<Cpu> {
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
