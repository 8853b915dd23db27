//! Windows shows a program no ICMP answer to a UDP probe. Its echo service does show those to a
//! ping, without privileges, as `tracert` uses them.

use super::{Answer, Verdict};
use crate::Socket;
use socket2::SockAddr;
use std::{
    io,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    ptr::{null, null_mut},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};
use windows_sys::Win32::{
    Foundation::INVALID_HANDLE_VALUE, NetworkManagement::IpHelper as ip, Networking::WinSock as ws,
};

/// Longer than anyone waits for an answer.
const ECHO_TIMEOUT_MILLIS: u32 = 4000;

#[derive(Debug)]
pub struct Prober {
    from: SocketAddr,
    to: SocketAddr,
    answered: Sender<io::Result<Answer>>,
    answers: Receiver<io::Result<Answer>>,
}

impl Prober {
    pub const USES_PORT: bool = false;

    /// Takes its two addresses from a connected socket.
    pub fn new(socket: Socket) -> io::Result<Self> {
        let ends = crate::local_address(&socket).zip(crate::remote_address(&socket));
        let ((from, to), (answered, answers)) =
            (ends.ok_or(io::ErrorKind::NotConnected)?, mpsc::channel());
        Ok(Self { from, to, answered, answers })
    }

    /// The echo service fragments an IPv6 ping whatever it is told.
    pub fn forbids_fragments(&self) -> bool {
        self.to.is_ipv4()
    }

    /// An echo blocks until its answer, so each has a thread.
    pub fn send(&self, ttl: u8, payload: &[u8]) -> io::Result<()> {
        let (from, to, payload) = (self.from, self.to, payload.to_vec());
        let answered = self.answered.clone();
        let probe = move || {
            let answer = echo(from, to, ttl, &payload).and_then(|(status, from)| {
                let from = Some(from).filter(|from| !from.is_unspecified());
                let quoted = payload[..payload.len().min(16)].to_vec();
                Ok(verdict_of(status, payload.len())?.map(|verdict| Answer {
                    verdict,
                    from,
                    quoted,
                }))
            });
            answer.transpose().map(|answer| answered.send(answer).is_ok())
        };
        thread::Builder::new().spawn(probe).map(drop)
    }

    pub fn answer(&self, wait: Duration) -> io::Result<Option<Answer>> {
        self.answers.recv_timeout(wait).ok().transpose()
    }
}

/// The status of one ping, and who answered it.
fn echo(from: SocketAddr, to: SocketAddr, ttl: u8, payload: &[u8]) -> io::Result<(u32, IpAddr)> {
    let flags = if to.is_ipv4() { ip::IP_FLAG_DF as u8 } else { 0 };
    let options = ip::IP_OPTION_INFORMATION { Ttl: ttl, Flags: flags, ..Default::default() };
    let (data, length) = (payload.as_ptr().cast(), payload.len() as u16);
    // The reply, the echoed payload or an ICMP error, and the system's own notes.
    let mut buffer = vec![0u64; payload.len() / 8 + 64];
    let (reply, room, wait) =
        (buffer.as_mut_ptr().cast(), 8 * buffer.len() as u32, ECHO_TIMEOUT_MILLIS);
    // SAFETY: every buffer has the stated size and outlives the call, which blocks. The reply's
    // buffer is aligned, and holds zeroes or the structure of this IP version.
    unsafe {
        let service = if to.is_ipv4() { ip::IcmpCreateFile() } else { ip::Icmp6CreateFile() };
        if service == INVALID_HANDLE_VALUE {
            return Err(io::Error::last_os_error());
        }
        let (replies, status, address) =
            if let (IpAddr::V4(from), IpAddr::V4(to)) = (from.ip(), to.ip()) {
                let [from, to] = [from, to].map(|ip| u32::from_ne_bytes(ip.octets()));
                let replies = ip::IcmpSendEcho2Ex(
                    service,
                    null_mut(),
                    None,
                    null(),
                    from,
                    to,
                    data,
                    length,
                    &options,
                    reply,
                    room,
                    wait,
                );
                let reply = *reply.cast::<ip::ICMP_ECHO_REPLY>();
                (replies, reply.Status, reply.Address.to_ne_bytes().into())
            } else {
                let ends = [from, to].map(SockAddr::from);
                let [from, to] = ends.each_ref().map(|end| end.as_ptr().cast::<ws::SOCKADDR_IN6>());
                let replies = ip::Icmp6SendEcho2(
                    service,
                    null_mut(),
                    None,
                    null(),
                    from,
                    to,
                    data,
                    length,
                    &options,
                    reply,
                    room,
                    wait,
                );
                let reply = *reply.cast::<ip::ICMPV6_ECHO_REPLY_LH>();
                (
                    replies,
                    reply.Status,
                    Ipv6Addr::from({ reply.Address.sin6_addr }.map(u16::from_be)).into(),
                )
            };
        let failure = io::Error::last_os_error().raw_os_error().unwrap_or_default() as u32;
        ip::IcmpCloseHandle(service);
        match (replies, failure) {
            (0, 0) => Ok((ip::IP_GENERAL_FAILURE, address)),
            (0, _) => Ok((failure, address)),
            _ => Ok((status, address)),
        }
    }
}

/// `None` is silence.
fn verdict_of(status: u32, payload_bytes: usize) -> io::Result<Option<Verdict>> {
    const MAX_PING_BYTES: usize = 65_500;
    Ok(Some(match status {
        ip::IP_SUCCESS => Verdict::PortClosed,
        ip::IP_REQ_TIMED_OUT => return Ok(None),
        ip::IP_TTL_EXPIRED_TRANSIT | ip::IP_TIME_EXCEEDED => Verdict::Expired,
        // The size that the router named is not passed on.
        ip::IP_PACKET_TOO_BIG => Verdict::TooBig { mtu: 0 },
        _ if payload_bytes > MAX_PING_BYTES => Verdict::TooBig { mtu: 0 },
        ip::IP_DEST_NET_UNREACHABLE..=ip::IP_DEST_PORT_UNREACHABLE
        | ip::IP_DEST_UNREACHABLE
        | ip::IP_DEST_SCOPE_MISMATCH => Verdict::Unreachable,
        _ => {
            return Err(io::Error::other(format!(
                "Windows's echo service failed with code {status}"
            )));
        }
    }))
}

pub fn name_of(address: SocketAddr) -> Option<String> {
    let (address, mut name) = (SockAddr::from(address), [0u16; 1025]);
    let (place, room, flags) = (name.as_mut_ptr(), name.len() as u32, ws::NI_NAMEREQD as i32);
    // SAFETY: the address and the name buffer have the lengths given, and no service is asked.
    let status = unsafe {
        ws::GetNameInfoW(address.as_ptr().cast(), address.len(), place, room, null_mut(), 0, flags)
    };
    name.split(|unit| *unit == 0).next().filter(|_| status == 0).map(String::from_utf16_lossy)
}

#[cfg(test)]
#[test]
fn an_echos_status_becomes_a_verdict_silence_or_an_error() {
    let verdict = |status, bytes| verdict_of(status, bytes).ok();
    assert_eq!(verdict(ip::IP_TTL_EXPIRED_TRANSIT, 32), Some(Some(Verdict::Expired)));
    assert_eq!(verdict(ip::IP_DEST_HOST_UNREACHABLE, 32), Some(Some(Verdict::Unreachable)));
    assert_eq!(verdict(ip::IP_REQ_TIMED_OUT, 32), Some(None));
    assert_eq!(verdict(ip::IP_GENERAL_FAILURE, 65_507), Some(Some(Verdict::TooBig { mtu: 0 })));
    assert_eq!(verdict(ip::IP_GENERAL_FAILURE, 32), None);
}
