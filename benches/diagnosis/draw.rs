//! Scenarios from a seed: no cause, one or two, on a random path with mild background noise.

use crate::support::case::Case;
use lab::random::Random;
use model::diagnosis::Cause::{self, *};

/// Those that can be planted beside any other, each with its weight.
const CAUSES: [(u64, Cause); 19] = [
    (3, CompetingTraffic),
    (2, ReceiveWindow),
    (2, SendBuffer),
    (3, PathLoss),
    (2, Policer),
    (2, PerFlowLimit),
    (2, Bufferbloat),
    (2, Mtu),
    (1, UdpBlocked),
    (1, ReceiverDrops),
    (1, Application),
    (3, VariableRate),
    (3, Outages),
    (3, UnequalPaths),
    (3, Reordering),
    (2, ReturnPath),
    (3, BurstAllowance),
    (2, UdpLoss),
    (1, DscpRewritten),
];

/// Pairs that would set the same key of the lab, or of which one removes the other.
fn conflict(one: Cause, other: Cause) -> bool {
    let both_in = |group: &[Cause]| group.contains(&one) && group.contains(&other);
    one == other
        || both_in(&[VariableRate, BurstAllowance, Policer, PerFlowLimit, ReturnPath])
        || both_in(&[UdpBlocked, UdpLoss, ReceiverDrops, DscpRewritten])
        || both_in(&[ReceiverDrops, ReceiveWindow, SendBuffer])
        || both_in(&[ReceiverDrops, Application])
        || both_in(&[UdpBlocked, CompetingTraffic])
        || both_in(&[Mtu, CompetingTraffic])
}

struct Draw {
    random: Random,
    /// In bit/s and seconds.
    rate: f64,
    delay: f64,
    way: &'static str,
    back: &'static str,
    case: Case,
}

/// A test server that is not goodput cannot show these.
const NEED_GOODPUT: [Cause; 2] = [ReceiverDrops, DscpRewritten];

pub fn case(seed: u64) -> Case {
    let mut random = Random::new(seed);
    let mut causes = Vec::new();
    for _ in 0..random.weighted(&[(22, 0), (63, 1), (15, 2)]) {
        let draws = std::iter::repeat_with(|| random.weighted(&CAUSES));
        let fits = |cause: &Cause| causes.iter().all(|earlier| !conflict(*earlier, *cause));
        causes.extend(draws.into_iter().find(fits));
    }
    let needs = |any: &[Cause]| causes.iter().any(|cause| any.contains(cause));
    let megabits = [4.0, 7.0, 12.0, 18.0, 25.0, 35.0, 50.0, 70.0, 100.0];
    let least = if needs(&[ReceiveWindow, SendBuffer, ReturnPath, ReceiverDrops]) { 4 } else { 0 };
    let rate = 1e6 * random.pick(&megabits[least..]);
    let delays = [2.0, 5.0, 9.0, 15.0, 25.0, 40.0, 60.0, 85.0];
    let delay =
        random.pick(&delays[if needs(&[ReceiveWindow, SendBuffer]) { 4 } else { 0 }..]) / 1e3;
    let (way, back) = match random.pick(&[("up", "down"), ("down", "up")]) {
        // Only the server can be paused, and its limit is on what it sends.
        _ if needs(&[ReceiverDrops]) => ("up", "down"),
        _ if needs(&[Application]) => ("down", "up"),
        either => either,
    };
    let server = random.weighted(&[(7, ""), (2, "iperf3"), (1, "iperf2")]);
    let case = Case {
        name: format!("drawn-{seed}"),
        expect: if causes.is_empty() { vec![LinkRate] } else { causes.clone() },
        args: format!("--{way}"),
        server: if needs(&NEED_GOODPUT) { "" } else { server }.into(),
        ..Case::default()
    };
    let mut draw = Draw { random, rate, delay, way, back, case };
    draw.link();
    draw.noise(&causes);
    causes.into_iter().for_each(|cause| draw.plant(cause));
    draw.case
}

impl Draw {
    /// Sets keys of the lab, or with `section` of one direction or host in it.
    fn set(&mut self, section: &str, keys: String) {
        let keys: toml::Table = keys.replace("; ", "\n").parse().expect("valid TOML");
        let lab = &mut self.case.lab;
        let table = match section {
            "" => lab,
            _ => lab
                .entry(section)
                .or_insert(toml::Table::new().into())
                .as_table_mut()
                .expect("a table"),
        };
        table.extend(keys);
    }

    fn link(&mut self) {
        let (rate, delay) = (self.rate, self.delay);
        let congestion = self.random.pick(&["cubic", "bbr"]);
        self.set("", format!("delay = '{delay}s'; congestion = '{congestion}'"));
        let queue = (self.random.pick(&[0.4, 1.0, 1.0]) * delay).clamp(0.015, 0.07);
        let queue = queue.max(8.0 * 12_000.0 / rate);
        self.set(self.way, format!("rate = '{rate}'; queue = '{queue:.3}s'"));
        let back = rate * self.random.pick(&[1.0, 1.0, 0.2, 4.0]);
        self.set(self.back, format!("rate = '{back:.0}'"));
    }

    /// What real paths have and nobody would call a fault.
    fn noise(&mut self, causes: &[Cause]) {
        let rate = self.rate;
        if self.random.chance(0.5) {
            // So little that Reno's rate would still be the link's (Mathis and others, 1997).
            let harmless = (1.22 * 8.0 * 1448.0 / (self.delay * rate)).powi(2);
            let share = harmless.min(self.random.pick(&[5e-5, 1e-4, 2e-4]));
            self.set("", format!("loss = '{:.4}%'", 100.0 * share));
        }
        if self.random.chance(0.3) {
            self.set(self.way, "reorder = { share = '0.2%', by = '1ms' }".into());
        }
        if self.random.chance(0.3) && !causes.contains(&BurstAllowance) {
            let [low, high] = [0.96, 1.03].map(|factor| factor * rate);
            self.set(
                self.way,
                format!("varying = {{ rates = ['{low:.0}', '{high:.0}'], every = '900ms' }}"),
            );
        }
        let is_udp_free = !causes.iter().any(|cause| [UdpBlocked, Mtu].contains(cause));
        if self.random.chance(0.25) && is_udp_free {
            self.case.cross = Some(format!("--{} --udp --rate {:.0}", self.way, 0.03 * rate));
        }
    }

    fn buffer(&mut self, is_at_server: bool, setting: &str) {
        let bytes = self.random.pick(&[0.3, 0.45, 0.6]) * self.rate / 8.0 * self.delay;
        let section = if is_at_server { "server_sysctl" } else { "client_sysctl" };
        self.set(section, format!("'net.ipv4.{setting}' = '4096 16384 {bytes:.0}'"));
    }

    fn plant(&mut self, cause: Cause) {
        let (way, rate, random) = (self.way, self.rate, &mut self.random);
        let part = (rate * random.pick(&[0.25, 0.4, 0.55])).round();
        let (section, keys) = match cause {
            CompetingTraffic => {
                let udp = format!("--udp --rate {:.0}", 1.2 * part);
                let flags = random.pick(&[&*udp, &udp, "--streams 2"]);
                self.case.cross = Some(format!("--{way} {flags}"));
                return;
            }
            ReceiveWindow => return self.buffer(way == "up", "tcp_rmem"),
            SendBuffer => return self.buffer(way == "down", "tcp_wmem"),
            PathLoss => (way, format!("loss = '{}%'", random.pick(&[0.4, 0.8, 1.5, 4.0]))),
            Policer => (way, format!("policer = '{part}'")),
            PerFlowLimit => (way, format!("flow_policer = '{:.0}'", 0.7 * part)),
            Bufferbloat => (way, format!("queue = '{}ms'", random.pick(&[300, 500, 900]))),
            Mtu => {
                let (mtu, silent) =
                    random.pick(&[(1400, true), (1300, true), (1460, true), (900, false)]);
                ("", format!("mtu = {mtu}; silent_router = {silent}"))
            }
            UdpBlocked => (way, "rules = ['udp length >= 9 drop']".into()),
            ReceiverDrops => {
                self.case.args += &format!(" --window {:.0}", rate / 400.0);
                self.case.pauses = true;
                ("", "delay = '2ms'".into())
            }
            Application => {
                self.case.app =
                    Some(("http".into(), format!("limit_rate {:.0};", rate / 8.0 / 12.0)));
                return;
            }
            VariableRate => {
                let mut factors = [0.0; 6].map(|_| random.pick(&[0.2, 0.35, 0.5, 0.7, 1.0]));
                factors[2] = random.pick(&[0.2, 0.35, 0.5]);
                let rates = factors.map(|factor| format!("{:.0}", factor * rate));
                let every = random.pick(&[400, 700, 1000, 1500, 2500]);
                (way, format!("varying = {{ rates = {rates:?}, every = '{every}ms' }}"))
            }
            Outages => {
                let length = random.pick(&[100, 150, 250, 400]);
                let (every, at) =
                    (random.pick(&[2000, 3000, 4200]), random.pick(&[300, 1100, 1900]));
                let outage =
                    format!("{{ at = '{at}ms', length = '{length}ms', every = '{every}ms' }}");
                (random.pick(&["", way]), format!("outage = {outage}"))
            }
            UnequalPaths => {
                let (paths, loss) = (random.pick(&[2, 2, 3, 4]), random.pick(&[2, 3, 6]));
                ("", format!("routers = 3; paths = {paths}; bad_path_loss = '{loss}%'"))
            }
            Reordering => {
                let (share, by) = (random.pick(&[5, 10, 25]), random.pick(&[12, 25, 40]));
                (way, format!("reorder = {{ share = '{share}%', by = '{by}ms' }}"))
            }
            ReturnPath => {
                let (back, queue) = (rate / random.pick(&[120.0, 200.0]), random.pick(&[200, 500]));
                (self.back, format!("rate = '{back:.0}'; queue = '{queue}ms'"))
            }
            BurstAllowance => {
                let sustained = rate * random.pick(&[0.1, 0.25, 0.45]);
                let bytes = random.pick(&[1.6, 3.0, 5.0]) * rate / 8.0;
                (
                    way,
                    format!(
                        "rate = '{sustained:.0}'; peak_rate = '{rate}'; burst_bytes = {bytes:.0}"
                    ),
                )
            }
            UdpLoss => {
                let percent = random.pick(&[2, 3, 6]);
                (
                    way,
                    format!("rules = ['meta l4proto udp numgen random mod 100 < {percent} drop']"),
                )
            }
            DscpRewritten => {
                self.case.args += random.pick(&[" --dscp ef", " --dscp af41"]);
                (way, format!("dscp = {}", random.pick(&[0, 8])))
            }
            other => unreachable!("{other:?} is never drawn"),
        };
        self.set(section, keys);
    }
}
