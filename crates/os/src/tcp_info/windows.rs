//! `SIO_TCP_INFO`, from Windows 10 version 1703. Its version 1 adds the times of each limit.

use super::TcpInfo;
use crate::{Socket, winsock};
use std::time::Duration;
use windows_sys::Win32::Networking::WinSock::{self as ws, TCP_INFO_v0, TCP_INFO_v1};

pub fn read(socket: &Socket) -> Option<TcpInfo> {
    // Version 1 begins with the fields of version 0.
    let mut info = TCP_INFO_v1::default();
    // SAFETY: each version's structure is asked for by its number, and the shorter is a prefix.
    let has_limits = unsafe {
        let has_limits = winsock::control(socket, ws::SIO_TCP_INFO, &1u32, &mut info).is_ok();
        if !has_limits {
            let start = &mut *(&raw mut info).cast::<TCP_INFO_v0>();
            winsock::control(socket, ws::SIO_TCP_INFO, &0u32, start).ok()?;
        }
        has_limits
    };
    let path_mtu = winsock::get_option(socket, ws::IPPROTO_IP, ws::IP_MTU)
        .or_else(|_| winsock::get_option(socket, ws::IPPROTO_IPV6, ws::IPV6_MTU));
    Some(TcpInfo { path_mtu: path_mtu.ok(), ..convert(&info, has_limits)? })
}

/// `SndLimTimeSnd` is left out: it lumps a small send buffer together with a sender that had
/// nothing to send.
fn convert(info: &TCP_INFO_v1, has_limits: bool) -> Option<TcpInfo> {
    let micros = |value: u32| Duration::from_micros(value.into());
    let mss_bytes = Some(info.Mss).filter(|mss| *mss > 0)?;
    Some(TcpInfo {
        mss_bytes,
        // Windows counts retransmitted bytes, not segments.
        retransmits: info.BytesRetrans.div_ceil(mss_bytes).into(),
        bytes_retransmitted: Some(info.BytesRetrans.into()),
        rtt: micros(info.RttUs),
        min_rtt: Some(info.MinRttUs).filter(|rtt| *rtt != u32::MAX).map(micros),
        congestion_window_bytes: info.Cwnd.into(),
        receive_window_bytes: Some(info.SndWnd.into()),
        // The threshold is not shown, but the first loss ends slow start at the latest.
        in_first_slow_start: info.BytesRetrans == 0,
        bytes_received: Some(info.BytesIn),
        bytes_sent: Some(info.BytesOut),
        receive_window_limited: has_limits
            .then(|| Duration::from_millis(info.SndLimTimeRwin.into())),
        ..TcpInfo::default()
    })
}

#[cfg(test)]
#[test]
fn units_are_converted_and_what_an_old_windows_lacks_is_absent() {
    let info = TCP_INFO_v1 {
        Mss: 1460,
        RttUs: 2500,
        MinRttUs: u32::MAX,
        BytesRetrans: 3000,
        SndLimTimeRwin: 750,
        ..Default::default()
    };
    let new = convert(&info, true).unwrap();
    assert_eq!((new.retransmits, new.rtt, new.min_rtt), (3, Duration::from_micros(2500), None));
    assert_eq!(new.receive_window_limited, Some(Duration::from_millis(750)));
    assert_eq!(convert(&info, false).unwrap().receive_window_limited, None);
    assert_eq!(convert(&TCP_INFO_v1::default(), true), None);
}
