//! Each setting that a finding may change, as a command for the system of the end concerned.

use super::{draft::shell_word, facts::end::End};

#[derive(Debug, Clone)]
pub(super) enum Fix {
    ReceiveBuffer(u64),
    SendBuffer(u64),
    UdpBuffer(u64),
    WindowScaling,
    Bbr,
    Mtu(u32),
    Autonegotiation,
    /// Bits of frames a second.
    Shaper(f64),
    Backlog,
    Ring(u32),
    Offloads(Vec<String>),
    Governor,
}

pub(super) fn interface(end: &End) -> String {
    end.link.as_ref().map_or("IFACE".into(), |link| shell_word(&link.interface))
}

/// Linux's command for a queue of 20 ms that sends `bits_per_second` of frames.
pub(super) fn shaper(interface: &str, bits_per_second: f64) -> String {
    let (kilobits, burst) =
        ((bits_per_second / 1e3) as u64, (bits_per_second / 2e3).max(3100.0) as u64);
    format!(
        "tc qdisc replace dev {interface} root tbf rate {kilobits}kbit burst {burst} latency 20ms"
    )
}

impl Fix {
    /// Linux's where the system is unknown.
    pub fn command(&self, end: &End) -> Option<String> {
        let port = interface(end);
        match end.system() {
            _ if end.may_run_linux() => Some(self.on_linux(&port)),
            Some("windows") => self.on_windows(&port),
            Some("macos") => self.on_bsd(&port, ["autorcvbufmax", "autosndbufmax"]),
            Some("freebsd") => self.on_bsd(&port, ["recvbuf_max", "sendbuf_max"]),
            _ => None,
        }
    }

    fn on_linux(&self, port: &str) -> String {
        match self {
            Self::ReceiveBuffer(n) => format!("sysctl -w net.ipv4.tcp_rmem='4096 131072 {n}'"),
            Self::SendBuffer(n) => format!("sysctl -w net.ipv4.tcp_wmem='4096 16384 {n}'"),
            Self::UdpBuffer(n) => format!("sysctl -w net.core.rmem_max={n}"),
            Self::WindowScaling => "sysctl -w net.ipv4.tcp_window_scaling=1".into(),
            Self::Bbr => "sysctl -w net.ipv4.tcp_congestion_control=bbr".into(),
            Self::Mtu(bytes) => format!("ip link set dev {port} mtu {bytes}"),
            Self::Autonegotiation => format!("ethtool -s {port} autoneg on"),
            Self::Shaper(rate) => shaper(port, *rate),
            Self::Backlog => "sysctl -w net.core.netdev_max_backlog=250000".into(),
            Self::Ring(packets) => format!("ethtool -G {port} rx {packets}"),
            Self::Offloads(names) => format!("ethtool -K {port} {} on", names.join(" on ")),
            Self::Governor => "cpupower frequency-set -g performance".into(),
        }
    }

    fn on_windows(&self, port: &str) -> Option<String> {
        match self {
            Self::ReceiveBuffer(_) | Self::WindowScaling => {
                Some("netsh interface tcp set global autotuninglevel=normal".into())
            }
            Self::Mtu(bytes) => {
                Some(format!("netsh interface ipv4 set subinterface {port} mtu={bytes}"))
            }
            _ => None,
        }
    }

    fn on_bsd(&self, port: &str, [receive, send]: [&str; 2]) -> Option<String> {
        let buffer = |name, bytes: u64| {
            format!("sysctl -w kern.ipc.maxsockbuf={} net.inet.tcp.{name}={bytes}", 2 * bytes)
        };
        match self {
            Self::ReceiveBuffer(bytes) => Some(buffer(receive, *bytes)),
            Self::SendBuffer(bytes) => Some(buffer(send, *bytes)),
            Self::UdpBuffer(bytes) => Some(format!("sysctl -w kern.ipc.maxsockbuf={bytes}")),
            Self::Mtu(bytes) => Some(format!("ifconfig {port} mtu {bytes}")),
            Self::Autonegotiation => Some(format!("ifconfig {port} media autoselect")),
            _ => None,
        }
    }
}
