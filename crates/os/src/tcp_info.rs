//! The kernel's counters for a TCP connection. What an older kernel lacks is `None`.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct TcpInfo {
    pub retransmits: u64,
    pub rtt: Duration,
    pub rtt_variation: Option<Duration>,
    pub min_rtt: Option<Duration>,
    /// The estimate of an end that only receives, from TCP timestamps.
    pub receiver_rtt: Option<Duration>,
    pub mss_bytes: u32,
    pub path_mtu: Option<u32>,
    pub congestion_window_bytes: u64,
    /// The window that the peer offers.
    pub receive_window_bytes: Option<u64>,
    pub in_first_slow_start: bool,
    pub bytes_received: Option<u64>,
    pub bytes_acknowledged: Option<u64>,
    pub bytes_sent: Option<u64>,
    pub bytes_retransmitted: Option<u64>,
    /// Time with data waiting to be sent or acknowledged.
    pub busy: Option<Duration>,
    pub receive_window_limited: Option<Duration>,
    pub send_buffer_limited: Option<Duration>,
    pub reorder_events: Option<u64>,
    /// Segments that arrived after a gap.
    pub received_out_of_order: Option<u64>,
    /// Since this end last sent data, or else since the handshake.
    pub since_data_sent: Option<Duration>,
    /// The size of the peer's segments, as they have been arriving.
    pub receive_mss_bytes: Option<u32>,
    /// Duplicates included. It wraps.
    pub data_segments_received: Option<u32>,
    /// Acknowledged in order or selectively. It wraps.
    pub segments_delivered: Option<u32>,
    /// Acknowledged only selectively, since they wait behind a lost one.
    pub segments_sacked: Option<u32>,
}

#[cfg(linux_kernel)]
pub use system::is_multipath;
pub use system::read;

#[cfg(not(linux_kernel))]
pub fn is_multipath(_: &crate::Socket) -> bool {
    false
}

#[cfg(linux_kernel)]
mod system {
    use super::TcpInfo;
    use crate::{
        Socket,
        sys::{self, u32_at, u64_at},
    };
    use std::time::Duration;

    /// For MPTCP, the counters of the first subflow.
    pub fn read(socket: &Socket) -> Option<TcpInfo> {
        let mut buffer = [0; 232];
        parse(sys::get_option(socket, libc::IPPROTO_TCP, libc::TCP_INFO, &mut buffer).ok()?)
    }

    /// Reads `struct tcp_info` of linux/tcp.h by offset. It only ever grows at its end, and the
    /// C libraries' copies of it are shorter than the kernel's.
    fn parse(info: &[u8]) -> Option<TcpInfo> {
        const INFINITE_THRESHOLD: u32 = 0x7fff_ffff;
        let micros = |value: u32| Duration::from_micros(value.into());
        let mss_bytes = u32_at(info, 16)?;
        Some(TcpInfo {
            mss_bytes,
            path_mtu: u32_at(info, 60),
            rtt: micros(u32_at(info, 68)?),
            rtt_variation: u32_at(info, 72).map(micros),
            in_first_slow_start: u32_at(info, 76)? >= INFINITE_THRESHOLD,
            congestion_window_bytes: u64::from(u32_at(info, 80)?) * u64::from(mss_bytes),
            receiver_rtt: u32_at(info, 92).filter(|rtt| *rtt != 0).map(micros),
            retransmits: u32_at(info, 100)?.into(),
            bytes_acknowledged: u64_at(info, 120),
            bytes_received: u64_at(info, 128),
            busy: u64_at(info, 168).map(Duration::from_micros),
            bytes_sent: u64_at(info, 200),
            bytes_retransmitted: u64_at(info, 208),
            min_rtt: u32_at(info, 148).filter(|rtt| *rtt != u32::MAX).map(micros),
            receive_window_limited: u64_at(info, 176).map(Duration::from_micros),
            send_buffer_limited: u64_at(info, 184).map(Duration::from_micros),
            reorder_events: u32_at(info, 220).map(u64::from),
            received_out_of_order: u32_at(info, 224).map(u64::from),
            receive_window_bytes: u32_at(info, 228).map(u64::from),
            since_data_sent: u32_at(info, 44).map(|millis| Duration::from_millis(millis.into())),
            receive_mss_bytes: u32_at(info, 20),
            data_segments_received: u32_at(info, 152),
            segments_delivered: u32_at(info, 192),
            segments_sacked: u32_at(info, 28),
        })
    }

    /// Whether a connection really uses MPTCP, and has not fallen back to plain TCP.
    pub fn is_multipath(socket: &Socket) -> bool {
        const SOL_MPTCP: libc::c_int = 284;
        const MPTCP_INFO: libc::c_int = 1;
        sys::get_option(socket, SOL_MPTCP, MPTCP_INFO, &mut [0; 8]).is_ok()
    }

    #[cfg(test)]
    #[test]
    fn fields_that_an_old_kernel_lacks_are_absent_not_zero() {
        let linux_3 = parse(&[0; 104]).unwrap();
        assert_eq!((linux_3.min_rtt, linux_3.receive_window_limited), (None, None));
        assert_eq!(parse(&[0; 232]).unwrap().receive_window_bytes, Some(0));
    }
}

#[cfg(windows)]
#[path = "tcp_info/windows.rs"]
mod system;

#[cfg(target_os = "macos")]
#[path = "tcp_info/macos.rs"]
mod system;

#[cfg(not(any(linux_kernel, windows, target_os = "macos")))]
mod system {
    use super::TcpInfo;
    use crate::Socket;

    pub fn read(_: &Socket) -> Option<TcpInfo> {
        None
    }
}
