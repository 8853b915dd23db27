//! What the experiments of one direction show. Each fact is derived once, from the experiments
//! and the facts before it, and the rules in `causes` read nothing else.

pub mod application;
pub mod end;
pub mod host;
pub mod limit;
pub mod loss;
pub mod marks;
pub mod mtu;
pub mod outages;
pub mod path;
pub mod policing;
pub mod queue;
pub mod receiver_drops;
pub mod reordering;
pub mod sharing;
pub mod udp;
pub mod unequal;
pub mod variation;

use crate::{reading::TcpReading, stats::Estimate};
use end::End;
use model::{Direction, LatencySource, Role, Target};
use path::Path;
use variation::Variation;

/// TCP halves its rate at a loss, so behind a short queue it averages about three quarters.
const SAWTOOTH_UTILISATION: f64 = 0.65;

/// Rates are of payload, in bit/s, and times in seconds.
pub struct Facts {
    pub direction: Direction,
    pub target: Target,
    /// The `--window` that the user gave.
    pub fixed_window: bool,
    ends: [End; 2],
    /// With nothing queued.
    pub rtt: Option<f64>,
    pub one: Tcp,
    pub several: Option<Tcp>,
    /// What one stream got before anything was adjusted for it.
    pub user_rate: f64,
    /// What UDP got when it overloaded the path, and the rate of Ethernet frames that is.
    pub ceiling: Option<(f64, f64)>,
    /// The most that TCP could get, as far as was seen.
    pub max_rate: Option<f64>,
    pub fill: Fill,
    pub outages: Option<outages::Outages>,
    pub variation: Option<Variation>,
    /// The lowest and highest rate of tests that should have agreed, where nothing decided.
    pub disagreement: Option<(f64, f64)>,
    pub reordering: Option<reordering::Reordering>,
    pub sharing: Option<sharing::Sharing>,
    pub unequal: Option<unequal::Unequal>,
    pub dead_ports: Option<unequal::DeadPorts>,
    pub loss: Option<loss::Loss>,
    /// The 99th percentile of light traffic's delay above the least, where that is long.
    pub delay_spikes: Option<f64>,
    pub queue: Option<queue::Queue>,
    pub return_queue: Option<queue::ReturnQueue>,
    pub limit: Option<limit::Limit>,
    pub flow_limit: Option<policing::FlowLimit>,
    pub policer: Option<policing::Policer>,
    pub host_settings: Vec<(Role, host::Setting)>,
    pub receiver_drops: Option<receiver_drops::ReceiverDrops>,
    pub mtu: Option<mtu::Mtu>,
    pub udp_blocked: Option<udp::Blocked>,
    pub marks: marks::Marks,
    pub application: Option<application::Application>,
}

/// One TCP test, or a file transfer.
#[derive(Debug, Clone)]
pub struct Tcp {
    pub rate: Estimate,
    pub streams: u32,
    pub retransmit_share: Option<f64>,
    pub loaded_rtt: Option<f64>,
    pub has_bbr: bool,
    pub stalled: bool,
    /// A file ended before TCP could reach its rate.
    pub too_short: bool,
}

impl Tcp {
    fn of(tcp: &TcpReading) -> Self {
        let congestion = tcp.stats().and_then(|stats| stats.congestion.as_deref());
        Self {
            rate: tcp.rate_range(),
            streams: tcp.run.plan.streams,
            retransmit_share: tcp.retransmit_share(),
            loaded_rtt: tcp.loaded_rtt(),
            has_bbr: congestion.is_some_and(|name| name.starts_with("bbr")),
            stalled: tcp.stalled(),
            too_short: application::is_too_short(tcp),
        }
    }
}

/// How much of the path one stream takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    Full,
    /// Less than all, but as much as TCP gets behind a short queue.
    Sawtooth,
    /// Clearly less than the path carries.
    Short,
    Unknown,
}

impl Fill {
    fn of(path: &Path) -> Self {
        let (one, max_rate) = (path.one.rate, path.max_rate().unwrap_or(path.one.rate));
        let backed_off = path.one.retransmit_share().is_some_and(|share| share > 0.0);
        let sawtooth = path.ceiling.is_some()
            && path.best_tcp() >= SAWTOOTH_UTILISATION * max_rate
            && (backed_off || one >= SAWTOOTH_UTILISATION * max_rate)
            && one >= 0.4 * max_rate;
        let busy = |tcp: TcpReading| tcp.is_busy(Role::Client) || tcp.is_busy(Role::Server);
        // A sender that falls short by itself is unsteady, and a receiver's estimate of the round
        // trip takes its pauses for a queue.
        let source = path.one.flow.latency.map(|latency| latency.source);
        let is_level = match path.several {
            Some(several) => path.is_full() || !busy(several),
            None if source == Some(LatencySource::TcpReceiver) => false,
            None => path.is_full() && path.one.rate_range().steadiness() > 0.85,
        };
        match path.has_gap() {
            _ if path.one.stalled() || application::is_too_short(&path.one) => Self::Unknown,
            true if sawtooth => Self::Sawtooth,
            true => Self::Short,
            false if is_level && path.is_steady => Self::Full,
            false => Self::Unknown,
        }
    }

    pub fn has_gap(self) -> bool {
        matches!(self, Self::Sawtooth | Self::Short)
    }
}

impl Facts {
    /// `path` is told if it turns out to have no one rate.
    pub fn of(path: &mut Path) -> Self {
        let outages = outages::of(path);
        let variation = variation::of(path).filter(|_| outages.is_none());
        if variation.is_some() {
            (path.is_steady, path.ceiling) = (false, None);
        }
        let path = &*path;
        // After an outage TCP is slow and UDP lossy, whatever else the path is like.
        let is_undisturbed = path.is_steady && outages.is_none();
        let reordering = reordering::of(path);
        let bucket = policing::from_udp(path)
            .or_else(|| policing::from_totals(path))
            .filter(|_| path.is_steady);
        let may_be_bucket = bucket.is_some() || variation::may_outlast(path);
        let sharing = sharing::of(path, reordering).filter(|_| is_undisturbed && !may_be_bucket);
        let flows = loss::flows(path, sharing.is_some());
        let unequal = unequal::of(&flows);
        let loss = match unequal {
            Some(unequal) => loss::of_all_paths(path, &unequal::others(&flows, unequal)),
            None => loss::of(path, &flows, reordering),
        };
        let ends = [Role::Client, Role::Server].map(|role| End::of(path, role));
        let return_queue = queue::on_return(path);
        let is_lossy = unequal.is_some() || loss.is_some_and(|loss| loss.is_heavy());
        let limit = limit::of(path, sharing.as_ref())
            .filter(|limit| return_queue.is_none() && !(is_lossy && limit.is_inferred()));
        let is_clean = is_undisturbed && !is_lossy && reordering.is_none();
        let is_open = is_clean && limit.is_none() && sharing.is_none();
        let flow_limit = policing::of_each_flow(path, is_open).filter(|_| path.is_steady);
        let policer = bucket.or_else(|| policing::from_tcp(path).filter(|_| is_clean));
        Self {
            direction: path.direction,
            target: path.one.run.target.clone(),
            fixed_window: path.one.run.plan.window_bytes.is_some(),
            dead_ports: unequal::dead_ports(path, ends[Role::Server as usize].is_goodput),
            delay_spikes: queue::spikes(path),
            ends,
            rtt: path.rtt,
            one: Tcp::of(&path.one),
            several: path.several.as_ref().map(Tcp::of),
            user_rate: path.user_rate(),
            ceiling: path.ceiling.map(|udp| (udp.plateau, udp.on_the_wire(udp.plateau))),
            max_rate: path.max_rate(),
            fill: Fill::of(path),
            disagreement: variation::disagreement(path).filter(|_| is_undisturbed),
            queue: queue::under_load(path),
            policer: policer.filter(|_| flow_limit.is_none()),
            host_settings: host::of(path, limit),
            receiver_drops: receiver_drops::of(path),
            mtu: mtu::of(path),
            udp_blocked: udp::blocked(path),
            marks: marks::of(path),
            application: application::of(path, is_lossy, limit),
            outages,
            variation,
            reordering,
            sharing,
            unequal,
            loss,
            return_queue,
            limit,
            flow_limit,
        }
    }

    pub fn end(&self, role: Role) -> &End {
        &self.ends[role as usize]
    }

    pub fn sender(&self) -> &End {
        self.end(Role::sender_of(self.direction))
    }

    pub fn receiver(&self) -> &End {
        self.end(Role::sender_of(self.direction).other())
    }

    pub fn rate(&self) -> f64 {
        self.one.rate.value
    }

    pub fn best_tcp(&self) -> f64 {
        self.several.as_ref().map_or(0.0, |several| several.rate.value).max(self.rate())
    }

    /// What one stream would get if nothing held it back, where that is clearly more.
    pub fn reachable(&self) -> Option<f64> {
        self.max_rate.filter(|_| self.fill.has_gap())
    }
}
