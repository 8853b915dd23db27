//! The client's data streams.

use super::{
    control::Control,
    errors,
    probe::{Probe, token_of},
};
use engine::Cancel;
use model::Plan;
use os::{
    Socket,
    connect::{ConnectError, Dialer},
};
use session::{Error, ErrorCode};
use std::{
    io::{self, Write},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, Message,
    datagram::HELLO,
    extension::{StreamHello, Token},
};

const START: &str = "the test to start";

/// How long either end waits for iperf3's one set-up datagram, which cannot be sent again.
pub(super) fn hello_wait(control: &Control) -> Duration {
    (Duration::from_secs(3) + 4 * control.round_trip()).min(control.timeout)
}

pub(super) struct Connector<'a> {
    pub plan: &'a Plan,
    pub address: SocketAddr,
    pub cookie: Cookie,
    pub token: Option<Token>,
    pub send_timeout: Option<Duration>,
    pub cancel: &'a Cancel,
}

impl Connector<'_> {
    /// Opens every stream, one at a time, since their order gives their ids.
    pub fn open(&self, control: &mut Control) -> Result<Vec<Arc<Socket>>, Error> {
        let count = super::streams::sockets_to_open(self.plan);
        let open = |index| {
            let mut dialer = Dialer::for_stream(self.plan, index);
            dialer.options.send_timeout = self.send_timeout.filter(|_| self.plan.is_tcp());
            let socket =
                dialer.connect(self.address, &|| self.cancel.is_cancelled()).map_err(|error| {
                    if self.plan.is_sctp() { crate::sctp::explain(error) } else { error.into() }
                })?;
            if !self.plan.is_udp() {
                (&socket).write_all(self.cookie.as_bytes()).map_err(|error| {
                    Error::new(
                        ErrorCode::StreamFailed,
                        format!("a data stream failed: {}", os::describe(&error)),
                    )
                })?;
            } else if self.token.is_none() {
                self.udp_handshake(&socket, control)?;
            }
            Ok(Arc::new(socket))
        };
        (0..count).map(open).collect()
    }

    /// Opens the latency probe and measures the idle path. The test can do without it.
    pub fn open_probe(&self, cookie: Cookie, far_clock: bool) -> Option<Probe> {
        let mut dialer = Dialer::for_control(self.plan);
        // In the same class as the load, and so in its queue.
        dialer.options.tos = self.plan.tos;
        dialer.timeout /= 4;
        let socket = dialer.connect(self.address, &|| self.cancel.is_cancelled()).ok()?;
        (&socket).write_all(cookie.as_bytes()).ok()?;
        Probe::begin(Arc::new(socket), far_clock.then(|| token_of(cookie)), self.plan, self.cancel)
    }

    fn udp_handshake(&self, socket: &Socket, control: &mut Control) -> Result<(), Error> {
        let (address, waited) = (self.address, hello_wait(control));
        let failed = |source: io::Error| {
            let source = io::Error::other(format!("UDP set-up: {}", os::describe(&source)));
            Error::from(ConnectError::Failed { address, source })
                .with_code(ErrorCode::UdpUnanswered)
        };
        socket.send(&HELLO).map_err(failed)?;
        socket.set_read_timeout(Some(Cancel::CHECK_EVERY))?;
        let deadline = Instant::now() + waited;
        while Instant::now() < deadline {
            // The answer stays unread: its four bytes vary by version, and are never taken for data.
            match os::listen::peek(socket, &mut [0; 4]) {
                Ok(_) => return Ok(()),
                Err(_) if self.cancel.is_cancelled() => return Err(Error::interrupted()),
                Err(error) if os::is_retry(&error) => {}
                Err(error) => return Err(failed(error)),
            }
        }
        // A server that could not set its socket up has said so, or as iperf3 3.12 just closed.
        Err(match control.pending_error() {
            Some(error) if error.code() == ErrorCode::Denied => error,
            Some(error)
                if error.code() == ErrorCode::Closed && self.plan.window_bytes.is_some() =>
            {
                Error::new(
                    ErrorCode::Closed,
                    "the server closed the connection during UDP set-up, as iperf3 does if its kernel \
                     did not grant the window; raise net.core.rmem_max and wmem_max there",
                )
            }
            _ => errors::udp_set_up(address, waited),
        })
    }

    /// Waits for the server to have all streams. A goodput server is sent hellos until it has.
    pub fn await_start(&self, sockets: &[Arc<Socket>], control: &mut Control) -> Result<(), Error> {
        let Some(token) = self.token.filter(|_| self.plan.is_udp()) else {
            return control.expect(START, &mut drop).map(drop);
        };
        let deadline = Instant::now() + control.timeout;
        let wait = Duration::from_millis(100) + 2 * control.round_trip();
        // A server refuses at once. One that does so later has given up on the hellos.
        let refuses_by = Instant::now() + 4 * wait;
        let given_up = |error: Error| match error.code() {
            ErrorCode::Denied if Instant::now() > refuses_by => {
                error.with_code(ErrorCode::UdpUnanswered)
            }
            _ => error,
        };
        while Instant::now() < deadline {
            for (socket, index) in sockets.iter().zip(0..) {
                // An ICMP error about an earlier hello fails one send; the next round tries again.
                let _ = socket.send(&StreamHello { token, index }.encode());
            }
            let next = control.next_by(deadline.min(Instant::now() + wait), START);
            if let Some(Message::State(_)) = next.map_err(given_up)? {
                return Ok(());
            }
        }
        Err(errors::udp_set_up(self.address, control.timeout))
    }
}
