//! From a seed to a case. Any change here gives every seed another meaning.
//!
//! Slow links and short tests are the most likely, since they cost the least.

use super::case::{Case, Directions, Ends, Mishap, MishapKind, Plan, Program, Protocol};
use crate::{Scenario, Tunnel, random::Random};
use model::{Direction, Role};

const LINK_KILOBITS: [(u64, u64); 12] = [
    (5, 256),
    (5, 512),
    (9, 1000),
    (10, 2000),
    (15, 5000),
    (15, 10_000),
    (14, 20_000),
    (10, 50_000),
    (11, 100_000),
    (3, 200_000),
    (1, 500_000),
    (2, 1_000_000),
];
/// With less for each stream, a real sender's socket buffers alone take many seconds to drain.
const MIN_STREAM_KILOBITS: u64 = 150;
const MAX_DATAGRAMS_PER_SECOND: u64 = 25_000;
const LONG_OUTAGE_SECONDS: u32 = 12;

impl Case {
    pub fn draw(seed: u64) -> Self {
        let random = &mut Random::new(seed);
        let ends = ends(random);
        let mut plan = Plan { udp: random.chance(0.3), ..Plan::default() };
        // nuttcp has no two-way test, and iperf2's over UDP has no receiver's report.
        let duplex =
            ends.protocol == Protocol::Iperf3 || ends.protocol == Protocol::Iperf2 && !plan.udp;
        plan.direction = random.weighted(&[
            (4, Directions::Up),
            (4, Directions::Down),
            (if duplex { 2 } else { 0 }, Directions::Duplex),
        ]);
        let long_outage = random.chance(0.02);
        let path = path(random, &ends, &plan, long_outage).parse().expect("a drawn path is TOML");
        let mut case = Self { path, plan, ends, mishap: None };
        let scenario = case.scenario();
        let has_mishap = random.chance(0.14) && scenario.up.outage.is_none();
        case.plan.streams = streams(random, &case, &scenario);
        sockets(random, &mut case, &scenario);
        if long_outage {
            case.plan.seconds = Some(LONG_OUTAGE_SECONDS + 4);
        } else if has_mishap {
            case.plan.seconds = Some(random.pick(&[2, 3]));
            case.mishap = Some(mishap(random, &case));
        } else {
            duration(random, &mut case, &scenario);
        }
        case
    }
}

fn ends(random: &mut Random) -> Ends {
    use Program::*;
    let protocol =
        random.weighted(&[(6, Protocol::Iperf3), (2, Protocol::Iperf2), (2, Protocol::Nuttcp)]);
    let [goodput, other_goodput] = [(); 2].map(|()| random.weighted(&[(2, Native), (1, DropIn)]));
    let without_sendfile = if protocol == Protocol::Iperf3 { 1 } else { 0 };
    let real = random.weighted(&[
        (3, Real),
        (3, Newest),
        (without_sendfile, WithoutSendfile),
        (without_sendfile, NewestWithoutSendfile),
    ]);
    let (client, server) = random.weighted(&[
        (4, (goodput, other_goodput)),
        (4, (goodput, real)),
        (3, (real, goodput)),
    ]);
    Ends { protocol, client, server }
}

/// A scenario's text.
fn path(random: &mut Random, ends: &Ends, plan: &Plan, long_outage: bool) -> String {
    let up = random.weighted(&LINK_KILOBITS[..if long_outage { 6 } else { 12 }]);
    let down = if long_outage || random.chance(0.6) { up } else { random.weighted(&LINK_KILOBITS) };
    let delay = random.weighted(&[(8, 0), (3, 2), (3, 10), (3, 20), (2, 50), (1, 100), (1, 200)]);
    let mut keys = vec![
        format!("up.rate = '{up}k'\ndown.rate = '{down}k'\ndelay = '{delay}ms'"),
        format!("ipv6 = {}\noffloads = {}", random.chance(0.25), random.chance(0.4)),
        format!("congestion = '{}'", random.pick(&["cubic", "bbr"])),
    ];
    let deep = if up.max(down) <= 20_000 { 1 } else { 0 };
    let queues =
        [(12, ""), (2, "4"), (3, "10"), (2, "50"), (2, "'5ms'"), (6, "'20ms'"), (4, "'100ms'")];
    let deep_queues = [(2, "'500ms'"), (deep, "'2s'"), (deep, "'5s'")];
    let queue = random.weighted(&[&queues[..], &deep_queues].concat());
    keys.extend((!queue.is_empty()).then(|| format!("queue = {queue}")));

    let (name, kilobits) =
        if plan.direction == Directions::Down { ("down", down) } else { ("up", up) };
    if random.chance(0.15) {
        let side = random.pick(&["", "up.", "down."]);
        keys.push(format!("{side}loss = '{}%'", random.pick(&[0.01, 0.1, 0.5, 1.0, 3.0])));
    }
    if random.chance(0.06) {
        // About two bursts a second on a full link.
        let percent = (2400.0 / kilobits as f64).min(2.0);
        let length = random.pick(&[8, 20, 60]);
        keys.push(format!("{name}.burst_loss = {{chance = '{percent}%', length = '{length}ms'}}"));
    }
    if random.chance(0.08) {
        let (share, by) = (random.pick(&[1, 5, 25]), random.pick(&[1, 5, 20]));
        keys.push(format!("reorder = {{share = '{share}%', by = '{by}ms'}}"));
    }
    if long_outage {
        keys.push(format!("outage = {{at = '1s', length = '{LONG_OUTAGE_SECONDS}s'}}"));
    } else if random.chance(0.06) {
        let (length, every) =
            random.pick(&[(500, ""), (150, ", every = '700ms'"), (50, ", every = '300ms'")]);
        keys.push(format!("outage = {{at = '400ms', length = '{length}ms'{every}}}"));
    }
    if random.chance(0.05) {
        let rates = format!("['{}k', '{}k']", kilobits / 2, kilobits * 3 / 4);
        keys.push(format!("{name}.varying = {{rates = {rates}, every = '400ms'}}"));
    } else if random.chance(0.04) && kilobits <= 50_000 {
        // Spent within the first second.
        keys.push(format!(
            "{name}.peak_rate = '{}k'\n{name}.burst_bytes = {}",
            4 * kilobits,
            250 * kilobits
        ));
    }
    keys.extend(
        random
            .weighted(&[
                (16, None),
                (1, Some("mtu = 1280")),
                (1, Some("mtu = 1400")),
                (1, Some("link_mtu = 1350")),
                (1, Some("link_mtu = 9000")),
            ])
            .map(String::from),
    );
    if random.chance(0.04) {
        keys.push(random.pick(&["dscp = 8", "ecn = 'clear'", "ecn = 'ce'"]).into());
    }

    // nuttcp sends a UDP download to a port that the client has not opened.
    let udp_down = plan.udp && plan.direction != Directions::Up;
    if random.chance(0.15) && !(udp_down && ends.protocol == Protocol::Nuttcp) {
        keys.push("nat = true".into());
        // Only iperf3 tells a test's streams by anything but their address, and a goodput server
        // sends only to an address that has completed a handshake.
        if random.chance(0.3) && ends.protocol == Protocol::Iperf3 && !udp_down {
            keys.push("nat_addresses = 2".into());
        }
    }
    let fits_ssh = !plan.udp && ends.protocol != Protocol::Nuttcp && up.max(down) <= 100_000;
    let core = random.weighted(&[
        (40, None),
        (2, Some("routers = 3\npaths = 3\nbad_path_loss = '2%'")),
        (2, Some("routers = 3\ntunnel = 'vxlan'")),
        (if fits_ssh && !long_outage { 3 } else { 0 }, Some("tunnel = 'ssh'")),
    ]);
    keys.extend(core.map(String::from));
    keys.join("\n")
}

fn link_kilobits(plan: &Plan, scenario: &Scenario) -> u64 {
    let rates = plan.directions().iter().filter_map(|direction| scenario.shape(*direction).rate);
    rates.min().expect("a drawn path has rates") / 1000
}

fn loss_percent(scenario: &Scenario) -> f64 {
    let losses = [scenario.up.loss, scenario.down.loss, scenario.bad_path_loss];
    losses.into_iter().flatten().fold(0.0, f64::max)
}

fn streams(random: &mut Random, case: &Case, scenario: &Scenario) -> u32 {
    let wanted =
        random.weighted(&[(16, 1), (4, 2), (4, 4), (5, 8), (2, 16), (3, 32), (1, 64), (4, 128)]);
    // iperf2 prints no sum for each direction of a two-way test.
    if case.ends.protocol == Protocol::Iperf2 && case.plan.direction == Directions::Duplex {
        return 1;
    }
    // Streams connect one after another, and each lost SYN costs a second.
    let limits = [
        link_kilobits(&case.plan, scenario) / MIN_STREAM_KILOBITS,
        1000 / scenario.delay.as_millis().max(1) as u64,
        (30.0 / loss_percent(scenario)) as u64,
        if scenario.tunnel == Some(Tunnel::Ssh) { 8 } else { 128 },
    ];
    limits.into_iter().fold(wanted, u64::min).max(1) as u32
}

/// Pacing, length and window.
fn sockets(random: &mut Random, case: &mut Case, scenario: &Scenario) {
    let plan = &mut case.plan;
    let (link, streams) = (link_kilobits(plan, scenario), u64::from(plan.streams));
    if plan.udp {
        let mtu = scenario.path_mtu(Direction::Up);
        let length = random.pick(&[256, 512, 1000, 1200, mtu - scenario.ip_header_bytes() - 8]);
        // A default length would be fragmented on a narrow path, and fragments are not recorded.
        plan.length_bytes = (random.chance(0.6) || mtu < 1500).then_some(length);
        let most = MAX_DATAGRAMS_PER_SECOND * u64::from(plan.length_bytes.unwrap_or(1000)) / 125;
        let total = (link * random.pick(&[20, 50, 90, 90, 120, 200]) / 100).min(most);
        let unlimited = random.chance(0.03)
            && case.ends.protocol == Protocol::Iperf3
            && scenario.up.outage.is_none();
        plan.kilobits_per_second = (!unlimited).then_some(total / streams);
    } else {
        let paced = random.chance(0.25).then(|| link * random.pick(&[20, 50, 90, 150]) / 100);
        plan.kilobits_per_second = paced.map(|total| total / streams);
        let length =
            random.weighted(&[(6, None), (1, Some(1024)), (1, Some(8192)), (1, Some(65_536))]);
        // The real programs pace, and nuttcp reads, in whole blocks: keep one to about 100 ms.
        let most = paced.unwrap_or(link).min(link) / streams * 12;
        let in_blocks = paced.is_some() || case.ends.protocol == Protocol::Nuttcp;
        let fitted = || u64::from(length.unwrap_or(65_536)).min(most).max(256) as u32;
        plan.length_bytes = if in_blocks { Some(fitted()) } else { length };
    }
    plan.window_kibibytes = random.chance(0.15).then(|| random.pick(&[32, 128, 1024]));
}

fn duration(random: &mut Random, case: &mut Case, scenario: &Scenario) {
    let plan = &mut case.plan;
    let by_amount = random.chance(0.22) && (!plan.udp || plan.kilobits_per_second.is_some());
    if !by_amount {
        plan.seconds = Some(random.weighted(&[(3, 1), (5, 2), (2, 3)]));
        plan.omit_seconds = (random.chance(0.2) && case.ends.protocol == Protocol::Iperf3).into();
        return;
    }
    // About a second and a half at the rate that the link, the pacer, the window and loss allow.
    let round_trip = scenario.delay.as_secs_f64().max(0.002);
    let link = link_kilobits(plan, scenario) as f64 * 125.0 / f64::from(plan.streams);
    // A thin way back holds up the acknowledgments.
    let thinnest = scenario.up.rate.min(scenario.down.rate).unwrap_or_default() as f64;
    let link = link.min(100.0 * thinnest / 8.0 / f64::from(plan.streams));
    let paced = plan.kilobits_per_second.map_or(f64::INFINITY, |rate| rate as f64 * 125.0);
    let window = f64::from(plan.window_kibibytes.unwrap_or(512)) * 1024.0;
    let window = window.min(1448.0 / (loss_percent(scenario) / 100.0).sqrt());
    let bytes_per_second = if plan.udp { paced } else { paced.min(link).min(window / round_trip) };
    let length = *plan.length_bytes.get_or_insert(if plan.udp { 1200 } else { 4096 });
    plan.blocks = Some(((1.5 * bytes_per_second / f64::from(length)) as u64).max(1));
}

fn mishap(random: &mut Random, case: &Case) -> Mishap {
    use MishapKind::*;
    let (Case { plan, ends, .. }, end) = (case, random.pick(&[Role::Client, Role::Server]));
    let is_native = |role| ends.program(role) == Program::Native;
    let saves = is_native(Role::Client)
        && !plan.udp
        && plan.direction == Directions::Down
        && plan.streams == 1;
    let kind = random.weighted(&[
        (3, Interrupt),
        (2, Kill),
        (2, Pause),
        // Only the native commands share a flag for how long to wait.
        (if is_native(end.other()) { 2 } else { 0 }, Suspend),
        (if saves { 8 } else { 0 }, FullDisk),
        (if is_native(end) { 3 } else { 0 }, BlockedOutput),
    ]);
    Mishap { kind, end: if kind == FullDisk { Role::Client } else { end } }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeds are quoted in reports and listed in `tests/comparison`.
    #[test]
    fn a_seed_keeps_its_meaning() {
        let line = |seed| Case::draw(seed).client_args([10, 77, 1, 2].into());
        assert_eq!(line(112), "-fparse -N128 -T1 -l9372 10.77.1.2");
        assert_eq!(line(173), "-c 10.77.1.2 -J -R -P 6 -t 2 -O 1 -C cubic");
    }

    #[test]
    fn every_drawn_case_is_valid_and_reads_back() {
        for case in (0..2000).map(Case::draw) {
            assert_eq!(Case::parse(&case.to_toml()).as_ref(), Ok(&case));
            assert_ne!(case.plan.kilobits_per_second, Some(0));
        }
    }
}
