//! The socket options that a plan asks for. One that is refused is an error, never ignored.

use crate::{Socket, sctp::SctpOptions};
use model::{Direction, Plan};
use std::{io, time::Duration};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SocketOptions {
    pub window_bytes: Option<u32>,
    pub mss_bytes: Option<u32>,
    pub congestion: Option<String>,
    pub no_delay: bool,
    pub fq_rate_bits_per_second: Option<u64>,
    pub tos: Option<u8>,
    pub dont_fragment: bool,
    pub device: Option<String>,
    /// Give up on data that stays unacknowledged this long.
    pub send_timeout: Option<Duration>,
    pub keepalive: Option<Keepalive>,
    /// For an SCTP socket, in place of the options above that are TCP's.
    pub sctp: Option<SctpOptions>,
}

/// TCP keepalive; what is `None` keeps the system's default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Keepalive {
    pub idle: Option<Duration>,
    pub interval: Option<Duration>,
    pub count: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot set {what}: {}{advice}", crate::describe(source))]
pub struct OptionError {
    pub what: String,
    pub source: io::Error,
    advice: String,
}

pub(crate) fn refused(what: impl Into<String>) -> impl FnOnce(io::Error) -> OptionError {
    move |source| OptionError { what: what.into(), source, advice: String::new() }
}

impl SocketOptions {
    /// The options for a plan's data streams.
    pub fn for_data(plan: &Plan) -> Self {
        Self {
            window_bytes: plan.window_bytes,
            mss_bytes: plan.mss_bytes.filter(|_| !plan.is_udp() && !plan.is_sctp()),
            congestion: plan.congestion.clone(),
            no_delay: plan.no_delay && !plan.is_sctp(),
            sctp: plan.is_sctp().then(|| SctpOptions::of(plan)),
            fq_rate_bits_per_second: plan.fq_rate_bits_per_second,
            tos: plan.tos,
            dont_fragment: plan.dont_fragment,
            device: plan.device.clone(),
            ..Self::default()
        }
    }

    /// The options for a plan's data streams at the server. In an upload it sends nothing that
    /// is measured, so a system that lacks the sender's options need not refuse the test.
    pub fn for_serving(plan: &Plan) -> Self {
        let all = Self::for_data(plan);
        if cfg!(linux_kernel) || plan.direction.includes(Direction::Down) {
            return all;
        }
        let Self { window_bytes, no_delay, device, .. } = all;
        Self { window_bytes, no_delay, device, ..Self::default() }
    }

    /// The options for a plan's control connection.
    pub fn for_control(plan: &Plan) -> Self {
        // A small MSS that gets the data past a broken path must get the results past it too.
        Self {
            no_delay: true,
            mss_bytes: plan.mss_bytes,
            device: plan.device.clone(),
            ..Self::default()
        }
    }

    /// Sets the options on a new socket, or on one just accepted.
    pub fn apply(&self, socket: &Socket) -> Result<(), OptionError> {
        if let Some(bytes) = self.window_bytes {
            set_window(socket, bytes as usize)
                .map_err(refused(format!("a window of {bytes} bytes")))?;
        }
        if let Some(bytes) = self.mss_bytes {
            system::set_mss(socket, bytes)
                .map_err(|source| mss_error(bytes, source, std::env::consts::OS))?;
        }
        if let Some(name) = &self.congestion {
            system::set_congestion(socket, name)
                .map_err(|source| congestion_error(name, source, &usable_congestion()))?;
        }
        if self.no_delay {
            socket.set_tcp_nodelay(true).map_err(refused("no-delay"))?;
        }
        if let Some(rate) = self.fq_rate_bits_per_second {
            system::set_pacing(socket, (rate / 8).max(1)).map_err(refused("kernel pacing"))?;
        }
        if let Some(tos) = self.tos {
            system::set_tos(socket, tos).map_err(refused("the DSCP"))?;
        }
        if self.dont_fragment {
            system::forbid_fragments(socket).map_err(refused("don't-fragment"))?;
        }
        if let Some(device) = &self.device {
            system::bind_device(socket, device)
                .map_err(refused(format!("the device '{device}'")))?;
        }
        if let Some(timeout) = self.send_timeout {
            system::set_send_timeout(socket, timeout).map_err(refused("the send timeout"))?;
        }
        if let Some(keepalive) = self.keepalive {
            set_keepalive(socket, keepalive).map_err(refused("keepalive"))?;
        }
        self.sctp.as_ref().map_or(Ok(()), |options| options.apply(socket))
    }
}

/// Why this process cannot give a TCP socket that congestion control, if it cannot.
pub fn congestion_refusal(name: &str) -> Option<OptionError> {
    let socket = Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).ok()?;
    SocketOptions { congestion: Some(name.into()), ..Default::default() }.apply(&socket).err()
}

fn set_window(socket: &Socket, bytes: usize) -> io::Result<()> {
    socket.set_send_buffer_size(bytes)?;
    socket.set_recv_buffer_size(bytes)?;
    system::clear_window_clamp(socket);
    Ok(())
}

#[cfg(windows)]
use system::set_keepalive;

#[cfg(not(windows))]
fn set_keepalive(socket: &Socket, keepalive: Keepalive) -> io::Result<()> {
    let mut settings = socket2::TcpKeepalive::new();
    if let Some(idle) = keepalive.idle {
        settings = settings.with_time(idle);
    }
    if let Some(interval) = keepalive.interval {
        settings = settings.with_interval(interval);
    }
    if let Some(count) = keepalive.count {
        settings = settings.with_retries(count);
    }
    socket.set_tcp_keepalive(&settings)
}

fn mss_error(bytes: u32, source: io::Error, system: &str) -> OptionError {
    let advice = match (system, source.kind()) {
        ("macos", io::ErrorKind::InvalidInput) => {
            "; macOS can only lower it, and before connecting it is net.inet.tcp.mssdflt (512). \
             Lower the interface's MTU instead, or run the client at the other end"
        }
        _ => "",
    };
    OptionError { what: format!("an MSS of {bytes}"), source, advice: advice.into() }
}

fn congestion_error(name: &str, source: io::Error, usable: &[String]) -> OptionError {
    let cause = match source.kind() {
        io::ErrorKind::NotFound => "this kernel does not have it".into(),
        io::ErrorKind::PermissionDenied => {
            "only root may choose it, unless it is added to net.ipv4.tcp_allowed_congestion_control"
                .into()
        }
        _ => crate::describe(&source),
    };
    OptionError {
        what: format!("congestion control '{name}'"),
        source: io::Error::new(source.kind(), cause),
        advice: match usable {
            [] => String::new(),
            names => format!("; try one of: {}", names.join(", ")),
        },
    }
}

/// Those of the kernel's that this process may choose.
fn usable_congestion() -> Vec<String> {
    let names = std::fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control");
    let socket = Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None);
    let (Ok(names), Ok(socket)) = (names, socket) else { return Vec::new() };
    let usable =
        names.split_whitespace().filter(|name| system::set_congestion(&socket, name).is_ok());
    usable.map(String::from).collect()
}

pub use system::{congestion, mss, set_flow_label};

/// How many times the requested size a kernel reports when it grants a buffer in full. Linux
/// doubles it, for its own bookkeeping (socket(7)).
pub const BUFFER_OVERHEAD_FACTOR: u64 = if cfg!(linux_kernel) { 2 } else { 1 };

#[cfg(linux_kernel)]
mod system {
    use crate::{Socket, sys};
    use std::{io, net::SocketAddrV6, time::Duration};

    pub fn set_mss(socket: &Socket, bytes: u32) -> io::Result<()> {
        socket.set_tcp_mss(bytes)
    }

    /// The payload of a full segment on a connected TCP socket.
    pub fn mss(socket: &Socket) -> Option<u32> {
        socket.tcp_mss().ok()
    }

    pub fn set_congestion(socket: &Socket, name: &str) -> io::Result<()> {
        let mut padded = [0u8; 16];
        padded[..15]
            .get_mut(..name.len())
            .ok_or(io::ErrorKind::NotFound)?
            .copy_from_slice(name.as_bytes());
        // An MPTCP socket takes any name before it has a subflow, and then uses the default.
        let plain = Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None)?;
        sys::set_option(&plain, libc::IPPROTO_TCP, libc::TCP_CONGESTION, padded)?;
        sys::set_option(socket, libc::IPPROTO_TCP, libc::TCP_CONGESTION, padded)
    }

    pub fn congestion(socket: &Socket) -> Option<String> {
        let mut buffer = [0; 16];
        let name =
            sys::get_option(socket, libc::IPPROTO_TCP, libc::TCP_CONGESTION, &mut buffer).ok()?;
        Some(String::from_utf8_lossy(name.split(|byte| *byte == 0).next()?).into_owned())
    }

    pub fn set_pacing(socket: &Socket, bytes_per_second: u64) -> io::Result<()> {
        // `libc` lacks it for Android.
        const SO_MAX_PACING_RATE: libc::c_int = 47;
        let (level, name) = (libc::SOL_SOCKET, SO_MAX_PACING_RATE);
        if let Ok(narrow) = u32::try_from(bytes_per_second) {
            return sys::set_option(socket, level, name, narrow);
        }
        // A 32-bit or older kernel takes the first half of a wide value, and reports no error.
        sys::set_option(socket, level, name, bytes_per_second)?;
        match sys::u64_at(sys::get_option(socket, level, name, &mut [0; 8])?, 0) {
            Some(granted) if granted == bytes_per_second => Ok(()),
            _ => Err(io::Error::other("this kernel paces at most 34 Gbit/s")),
        }
    }

    pub fn set_tos(socket: &Socket, tos: u8) -> io::Result<()> {
        sys::set_ip_option(socket, libc::IP_TOS, libc::IPV6_TCLASS, tos.into())
    }

    pub fn forbid_fragments(socket: &Socket) -> io::Result<()> {
        sys::set_ip_option(
            socket,
            libc::IP_MTU_DISCOVER,
            libc::IPV6_MTU_DISCOVER,
            libc::IP_PMTUDISC_DO,
        )
    }

    pub fn bind_device(socket: &Socket, device: &str) -> io::Result<()> {
        socket.bind_device(Some(device.as_bytes()))
    }

    pub fn set_send_timeout(socket: &Socket, timeout: Duration) -> io::Result<()> {
        socket.set_tcp_user_timeout(Some(timeout))
    }

    /// An accepted connection's window stays clamped to the listener's buffer, and fixing the
    /// buffer's size turns off the auto-tuning that would lift the clamp.
    pub fn clear_window_clamp(socket: &Socket) {
        if let (Ok(_), Ok(granted)) = (socket.peer_addr(), socket.recv_buffer_size()) {
            // Fails on UDP and MPTCP sockets, which have no such clamp.
            let _ =
                sys::set_option(socket, libc::IPPROTO_TCP, libc::TCP_WINDOW_CLAMP, granted as i32);
        }
    }

    /// Leases `label` for packets to `to`, and returns the address to connect to.
    pub fn set_flow_label(
        socket: &Socket,
        mut to: SocketAddrV6,
        label: u32,
    ) -> io::Result<SocketAddrV6> {
        // struct in6_flowlabel_req, from linux/in6.h.
        const SHARE_WITH_ANY: u8 = 255;
        const CREATE: u16 = 1;
        let mut request = [0u8; 32];
        request[..16].copy_from_slice(&to.ip().octets());
        request[16..20].copy_from_slice(&label.to_be_bytes());
        request[21] = SHARE_WITH_ANY;
        request[22..24].copy_from_slice(&CREATE.to_ne_bytes());
        sys::set_option(socket, libc::IPPROTO_IPV6, libc::IPV6_FLOWLABEL_MGR, request)?;
        sys::set_option(socket, libc::IPPROTO_IPV6, libc::IPV6_FLOWINFO_SEND, 1i32)?;
        to.set_flowinfo(label.to_be());
        Ok(to)
    }
}

#[cfg(windows)]
#[path = "options/windows.rs"]
mod system;

#[cfg(not(any(linux_kernel, windows)))]
#[path = "options/unix.rs"]
mod system;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_53_an_mss_that_macos_refuses_is_explained() {
        let text = |system| mss_error(1360, io::ErrorKind::InvalidInput.into(), system).to_string();
        assert!(text("macos").contains("Lower the interface's MTU"));
        assert!(!text("linux").contains("macOS"));
    }

    #[test]
    fn case_54_a_congestion_control_that_needs_root_names_the_setting() {
        let denied = io::ErrorKind::PermissionDenied.into();
        let text = congestion_error("bbr", denied, &["reno".into(), "cubic".into()]).to_string();
        assert!(text.contains("only root") && text.contains("tcp_allowed_congestion_control"));
        assert!(text.ends_with("try one of: reno, cubic"), "{text}");
    }
}
