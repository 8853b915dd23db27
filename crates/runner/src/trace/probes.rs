//! Sending probes and waiting for their answers.

use super::{
    log::{ProbeLog, Reply},
    mtu::ProbeResult,
};
use engine::Cancel;
use model::{Hop, Plan, Transport};
use os::{
    connect::Dialer,
    trace::{Prober, Verdict},
};
use session::Error;
use std::time::{Duration, Instant};

/// The least wait for one probe. An answer that comes later still counts.
const MIN_PROBE_TIMEOUT: Duration = Duration::from_millis(200);
/// After this long a probe counts as lost.
const MAX_PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// Three tries this far apart outlast a limit of one ICMP error a second.
const MTU_PROBE_TIMEOUT: Duration = Duration::from_millis(550);
const MTU_PROBE_TRIES: u32 = 3;
const HOP_PROBE_BYTES: u32 = 32;

pub struct Probes<'a> {
    prober: Prober,
    ipv6: bool,
    mtu_tries: u32,
    cancel: &'a Cancel,
    /// The target's address, or its name where that holds a scope.
    pub host: String,
    pub local_port: Option<u16>,
    pub log: ProbeLog,
}

impl<'a> Probes<'a> {
    pub fn open(host: &str, port: u16, plan: &Plan, cancel: &'a Cancel) -> Result<Self, Error> {
        let options = os::options::SocketOptions {
            tos: plan.tos,
            device: plan.device.clone(),
            ..Default::default()
        };
        let dialer = Dialer { transport: Transport::Udp, options, ..Dialer::for_control(plan) };
        let socket = dialer.connect_host(host, port, &|| cancel.is_cancelled())?;
        let remote = os::remote_address(&socket).ok_or(Error::interrupted())?;
        let target = remote.ip();
        let host = match remote {
            std::net::SocketAddr::V6(v6) if v6.scope_id() != 0 => host.to_owned(),
            _ => target.to_string(),
        };
        if target.is_multicast() {
            return Err(Error::unsupported("a multicast group has no one route to trace"));
        }
        let local_port = os::local_address(&socket).map(|address| address.port());
        let prober = Prober::new(socket).map_err(Error::cannot("trace"))?;
        Ok(Self {
            prober,
            ipv6: target.is_ipv6(),
            mtu_tries: MTU_PROBE_TRIES,
            cancel,
            host,
            local_port,
            log: ProbeLog::new(target),
        })
    }

    pub fn can_find_mtu(&self) -> bool {
        self.prober.forbids_fragments()
    }

    /// Tries each size so often that this hop's loss takes all of them once in a thousand times.
    pub fn allow_for_loss(&mut self, hop: &Hop) {
        let probes = f64::from(hop.probes);
        let loss = (hop.loss * probes + 1.0) / (probes + 2.0);
        if hop.loss > 0.0 {
            self.mtu_tries = (0.001_f64.log(loss).ceil() as u32).clamp(MTU_PROBE_TRIES, 15);
        }
    }

    /// Of the IP and UDP headers.
    pub fn header_bytes(&self) -> u32 {
        if self.ipv6 { 48 } else { 28 }
    }

    /// Only small probes count towards a hop's figures.
    fn probe(
        &mut self,
        ttl: Option<u8>,
        bytes: u32,
        wait: Duration,
    ) -> Result<Option<Reply>, Error> {
        if self.cancel.is_cancelled() {
            return Ok(None);
        }
        let mut payload = vec![0; bytes as usize];
        let now = Instant::now();
        let number = self.log.sent(ttl.filter(|_| bytes == HOP_PROBE_BYTES), now);
        payload[..4].copy_from_slice(&number.to_be_bytes());
        self.prober
            .send(ttl.unwrap_or(u8::MAX), &payload)
            .map_err(Error::cannot("send a probe"))?;
        let wait = wait.max(3 * self.log.max_rtt().min(MAX_PROBE_TIMEOUT));
        self.receive(|log| log.reply_to(number).is_none().then_some(now + wait))?;
        Ok(self.log.reply_to(number))
    }

    pub fn probe_hop(&mut self, ttl: u8) -> Result<(), Error> {
        self.probe(Some(ttl), HOP_PROBE_BYTES, MIN_PROBE_TIMEOUT).map(drop)
    }

    /// What becomes of a packet of this size, headers included. `None` once cancelled.
    pub fn probe_size(&mut self, bytes: u32) -> Result<Option<ProbeResult>, Error> {
        for _ in 0..self.mtu_tries {
            match self
                .probe(None, bytes - self.header_bytes(), MTU_PROBE_TIMEOUT)?
                .map(|r| r.verdict)
            {
                Some(Verdict::TooBig { mtu }) => return Ok(Some(ProbeResult::TooBig(mtu))),
                Some(Verdict::PortClosed | Verdict::Unreachable) => {
                    return Ok(Some(ProbeResult::Arrived));
                }
                Some(Verdict::Expired) | None => {}
            }
        }
        Ok((!self.cancel.is_cancelled()).then_some(ProbeResult::Lost))
    }

    /// The answer to a packet of this size, headers included, that may go this many hops.
    pub fn probe_size_to(&mut self, bytes: u32, ttl: u8) -> Result<Option<Reply>, Error> {
        let bytes = bytes - self.header_bytes();
        let mut tries =
            (0..self.mtu_tries).map(|_| self.probe(Some(ttl), bytes, MTU_PROBE_TIMEOUT));
        tries.find_map(Result::transpose).transpose()
    }

    pub fn receive_until(&mut self, deadline: Instant) -> Result<(), Error> {
        self.receive(|_| Some(deadline))
    }

    pub fn await_late_answers(&mut self) -> Result<(), Error> {
        self.receive(|log| log.last_unanswered().map(|sent| sent + MAX_PROBE_TIMEOUT))?;
        if self.cancel.is_cancelled() {
            self.log.forget_pending();
        }
        Ok(())
    }

    /// Takes answers for as long as `deadline` names a time that is still to come.
    fn receive(&mut self, deadline: impl Fn(&ProbeLog) -> Option<Instant>) -> Result<(), Error> {
        while let Some(deadline) = deadline(&self.log).filter(|_| !self.cancel.is_cancelled()) {
            let left = deadline.saturating_duration_since(Instant::now());
            let answer = self.prober.answer(left.min(Cancel::CHECK_EVERY));
            match answer.map_err(Error::cannot("read a probe's answer"))? {
                Some(answer) => self.log.record_answer(&answer, Instant::now()),
                None if left.is_zero() => break,
                None => {}
            }
        }
        Ok(())
    }
}
