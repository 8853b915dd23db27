//! One test of a mesh: its plan, its time limit, and what is kept of its run.

use super::cluster::{Cluster, Tested};
use analysis::mesh::{Cell, Stage};
use engine::Cancel;
use model::{
    Check, Direction, Directions, Metric, Plan, Transport,
    mesh::{Figures, Pair},
    units::format_duration,
};
use session::{Error, ErrorCode};
use std::time::{Duration, Instant};

/// What a probe may use of the least that its pair has got, headers included.
const PROBE_SHARE: f64 = 1.0 / 3.0;
const HEADER_BYTES: f64 = 86.0;
/// Small packets find random loss at low rates, and larger ones find bit errors.
const PROBE_BYTES: std::ops::RangeInclusive<f64> = 32.0..=1000.0;
/// Beside other probes, and alone.
const PROBE_PACKETS_PER_SECOND: [f64; 2] = [1000.0, 2500.0];
/// On a slow path a probe takes longer, to send so many.
const MIN_PROBE_PACKETS: f64 = 300.0;
const PROBE_SECONDS: std::ops::RangeInclusive<f64> = 1.0..=3.0;
/// UDP that does not get through is given up on this soon.
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);

/// How long the test should take, if that is known.
pub(super) fn planned_time(plan: &Plan) -> Option<Duration> {
    Some(plan.time? + plan.omit)
}

/// Runs the test, and stops it if it is not over well after its time: a stalled one would wait
/// for a minute, and hold up both hosts.
pub(super) fn run(
    cluster: &dyn Cluster,
    cell: Cell,
    plan: &Plan,
    ready: &dyn Fn(),
    cancel: &Cancel,
) -> Result<Tested, Error> {
    let limit = planned_time(plan).map(|time| time + plan.timeout + Duration::from_secs(2));
    let own = cancel.child_until(limit.map(|limit| Instant::now() + limit));
    match (cluster.test(cell, plan, ready, &own), limit) {
        (Err(error), Some(limit))
            if own.is_cancelled()
                && !cancel.is_cancelled()
                && error.code() != ErrorCode::Unreachable =>
        {
            Err(Error::new(
                ErrorCode::TimedOut,
                format!(
                    "the test had not ended after {}; a firewall may drop its connections, or a link with a small MTU its data",
                    format_duration(limit)
                ),
            ))
        }
        (result, _) => result,
    }
}

/// The pair with what its test gave, and with the checks of `plan`.
pub(super) fn record(pair: &Pair, plan: &Plan, result: &Result<Tested, Error>) -> Pair {
    let pair = Pair { from: pair.from.clone(), to: pair.to.clone(), ..Pair::default() };
    let Tested { run, direction, .. } = match result {
        Ok(tested) => tested,
        Err(error) => {
            return Pair { error: Some(error.to_string()), error_code: Some(error.code()), ..pair };
        }
    };
    // Checks name the direction of the plan, also where the receiver was the client.
    let measured = |way: Direction| if *direction == Direction::Up { way } else { way.other() };
    let checks = Check::all(plan, |kind, way| kind.figure(run, measured(way)));
    let mut warnings = Vec::from_iter(run.warnings.iter().map(|warning| warning.code.clone()));
    warnings.retain(|code| !code.starts_with("import-"));
    let address = |role| Some(run.end(role)?.address?.ip().to_canonical());
    let is_local = address(model::Role::Client)
        .is_some_and(|client| Some(client) == address(model::Role::Server));
    warnings.extend(is_local.then(|| Pair::SAME_HOST.into()));
    warnings.sort();
    warnings.dedup();
    Pair { figures: figures(result.as_ref().ok()).unwrap_or_default(), checks, warnings, ..pair }
}

fn figures(tested: Option<&Tested>) -> Option<Figures> {
    const USUAL_MSS_BYTES: u32 = 1448;
    let Tested { run, direction, .. } = tested?;
    // The load beside transactions may go down.
    let bulk = if run.flow(*direction).is_some() { *direction } else { direction.other() };
    let total = run.flow(bulk).map(|flow| &flow.total);
    let requests = run.transactions.as_ref().map(|all| all.count + all.lost.unwrap_or(0));
    let datagrams =
        total.and_then(|total| total.udp.as_ref()).and_then(|udp| Some(udp.lost? + udp.received?));
    let segments = total.and_then(|total| {
        let mss = total.tcp.as_ref()?.mss_bytes.unwrap_or(USUAL_MSS_BYTES).max(1);
        Some(total.received_bytes.or(total.sent_bytes)? / u64::from(mss))
    });
    Some(Figures {
        bits_per_second: Metric::Rate.of(run, bulk),
        transactions_per_second: Metric::Transactions.of(run, *direction),
        latency_seconds: Metric::Latency.of(run, *direction),
        loss_percent: Metric::Loss.of(run, *direction),
        retransmits: Metric::Retransmits.of(run, bulk).map(|count| count as u64),
        packets: requests.or(datagrams).or(segments),
    })
}

/// Light traffic for a pair whose test was of `plan`: datagrams, or where those do not pass, a
/// segment at a time.
pub(super) fn probe_plan(plan: &Plan, pair: &Pair, stage: Stage, transport: Transport) -> Plan {
    let rates = [
        pair.figures.bits_per_second,
        pair.first.and_then(|first| first.bits_per_second).filter(|_| !stage.is_alone()),
    ];
    let bytes_per_second =
        rates.into_iter().flatten().fold(f64::INFINITY, f64::min) * PROBE_SHARE / 8.0;
    let wanted = PROBE_PACKETS_PER_SECOND[usize::from(stage.is_alone())];
    let length = (bytes_per_second / wanted - HEADER_BYTES)
        .clamp(*PROBE_BYTES.start(), *PROBE_BYTES.end())
        .floor();
    let per_second = wanted.min(bytes_per_second / (length + HEADER_BYTES)).max(10.0);
    let seconds =
        (MIN_PROBE_PACKETS / per_second).clamp(*PROBE_SECONDS.start(), *PROBE_SECONDS.end()).ceil();
    Plan {
        transport,
        direction: Directions::Up,
        time: Some(Duration::from_secs_f64(seconds)),
        rate_bits_per_second: Some((per_second * length * 8.0) as u64),
        length_bytes: Some(length as u32),
        no_delay: transport == Transport::Tcp,
        // A batch would be lost or kept as one.
        copy: true,
        interval: None,
        timeout: plan.timeout.min(PROBE_TIMEOUT),
        tos: plan.tos,
        ip_version: plan.ip_version,
        token: plan.token.clone(),
        username: plan.username.clone(),
        password: plan.password.clone(),
        server_key: plan.server_key.clone(),
        pkcs1_padding: plan.pkcs1_padding,
        ..Plan::default()
    }
}

/// The packets of a probe, and those that the path lost.
pub(super) fn probe_count(tested: &Tested, plan: &Plan) -> Option<(u64, u64)> {
    let total = &tested.run.flow(tested.direction)?.total;
    match &total.udp {
        Some(udp) => Some((udp.lost? + udp.received?, udp.lost_in_path.or(udp.lost)?)),
        None => Some((
            total.received_bytes? / u64::from(plan.length_bytes?),
            total.tcp.as_ref()?.retransmits?,
        )),
    }
}
