//! What a finished group counted, and the CPU that it took.

use crate::{Job, Work, sampler::Sampler, worker::ThreadReport};
use model::{Cpu, DataPath, Interval, Latency, Pacing, Quantiles, Side, units::rate_of};
use os::cpu::CpuTime;
use std::time::Duration;

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// Its `seconds` is 0 if the test ended during the warm-up.
    pub side: Side,
    /// Of the stream threads together, over `busy`.
    pub cpu: Option<CpuTime>,
    /// From the start to the end of the last stream, warm-up included.
    pub busy: Duration,
    /// Whether the period ends before streams that were waiting to retransmit.
    pub tail_cut: bool,
    /// Why what was received could not be written to the job's file.
    pub output_error: Option<String>,
}

/// Too short a time for CPU use to say anything: starting a thread would fill it.
const MIN_CPU_SPAN: Duration = Duration::from_millis(10);

/// The CPU use of one end, from the groups that ran there side by side.
#[derive(Debug, Default)]
pub struct CpuUse {
    time: CpuTime,
    busy: Duration,
    unknown: bool,
}

impl CpuUse {
    pub fn add(&mut self, outcome: &Outcome) {
        self.unknown |= outcome.cpu.is_none();
        self.time = self.time + outcome.cpu.unwrap_or_default();
        self.busy = self.busy.max(outcome.busy);
    }

    pub fn percent(&self) -> Option<Cpu> {
        let percent = |time: Duration| 100.0 * time.as_secs_f64() / self.busy.as_secs_f64();
        (!self.unknown && self.busy >= MIN_CPU_SPAN).then(|| Cpu {
            total_percent: percent(self.time.total()),
            user_percent: Some(percent(self.time.user)),
            system_percent: Some(percent(self.time.system)),
            cores: os::cpu::cores(),
        })
    }
}

pub(crate) fn assemble(
    job: &Job,
    streams: &[(&Sampler, &ThreadReport, Duration)],
    intervals: Vec<Interval>,
    busy: Duration,
) -> Outcome {
    let report = || streams.iter().map(|(_, report, _)| *report);
    let buffer = |(stream, ..): &(&Sampler, &ThreadReport, Duration)| match job.work {
        Work::Send => stream.kind.socket()?.send_buffer_size().ok(),
        Work::Receive => stream.kind.socket()?.recv_buffer_size().ok(),
    };
    let busiest =
        report().filter_map(|report| Some(report.cpu?.total().saturating_sub(report.spun))).max();
    let buffer_bytes = streams.iter().filter_map(buffer).min().map(|bytes| bytes as u64);
    let share = |time: Duration| {
        (busy >= MIN_CPU_SPAN)
            .then(|| (100.0 * time.div_duration_f64(busy)).round().min(100.0) as u32)
    };
    let mut side = Side {
        streams: streams
            .iter()
            .map(|(stream, report, measured)| stream.count(job, report, *measured))
            .collect(),
        seconds: streams.iter().map(|(.., measured)| measured.as_secs_f64()).fold(0.0, f64::max),
        intervals,
        path: DataPath {
            method: report().find_map(|report| report.method).map(Into::into),
            buffer_bytes,
            granted_window_bytes: buffer_bytes
                .filter(|_| job.fixed_window)
                .map(|bytes| bytes / os::options::BUFFER_OVERHEAD_FACTOR),
            busiest_thread_percent: busiest.and_then(share),
            waiting_percent: report().filter_map(|report| report.waited).max().and_then(share),
            numa_node: report().find_map(|report| report.numa_node),
            thinned_acks_percent: report().find_map(|report| report.thinned_acks_percent),
            core: report()
                .max_by_key(|one| one.cpu.map(|cpu| cpu.total()))
                .and_then(|one| one.core.clone()),
        },
        pacing: None,
        latency: latency(streams),
        transactions: None,
    };
    if let (Work::Send, Some(asked)) = (job.work, job.rate_bits_per_second) {
        let errors =
            report().filter_map(|report| report.gap_errors.clone()).reduce(|all, more| all + more);
        let errors = errors.filter(|errors| !errors.is_empty());
        let quantile =
            |share| errors.as_ref().map(|errors| errors.value_at_quantile(share) as f64 / 1e9);
        side.pacing = Some(Pacing {
            asked_bits_per_second: asked,
            achieved_bits_per_second: rate_of(side.bytes(), side.seconds),
            median_error_seconds: quantile(0.5),
            p99_error_seconds: quantile(0.99),
        });
    }
    let cpu = report().try_fold(CpuTime::default(), |sum, report| Some(sum + report.cpu?));
    let output_error = report().find_map(|report| report.output_error.clone());
    Outcome { side, cpu, busy, tail_cut: false, output_error }
}

/// What TCP's own estimates say of the round trip.
fn latency(streams: &[(&Sampler, &ThreadReport, Duration)]) -> Option<Latency> {
    let each = || streams.iter().map(|(stream, ..)| *stream);
    let loaded = Quantiles::of(each().flat_map(|stream| stream.loaded_rtts.seconds()))?;
    let before = Quantiles::of(each().filter_map(|stream| Some(stream.idle_rtt?.as_secs_f64())));
    Some(Latency::new(each().next()?.rtt_source?, before, Some(loaded)))
}
