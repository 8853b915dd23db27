//! The server's SCTP listener, which exists only while a test sets up its streams.
//!
//! An association takes its buffers from the listener, so each test needs its own. A server that
//! nobody asks for SCTP also never has the kernel load it.

use crate::server::{Context, Delivery};
use engine::ByteStream;
use model::Plan;
use os::{Socket, options::SocketOptions};
use session::{Error, ErrorCode};
use std::{collections::VecDeque, sync::Arc, time::Duration};
use wire::iperf3::Cookie;

pub(crate) struct SctpListener<'a> {
    context: &'a Context,
    socket: Socket,
    cookie: Cookie,
    accepted: u64,
    /// Associations that have not yet named their test, each with its place in the order.
    nameless: VecDeque<(u64, Socket)>,
}

impl<'a> SctpListener<'a> {
    pub fn open(
        context: &'a Context,
        port: u16,
        plan: &Plan,
        cookie: Cookie,
    ) -> Result<Self, Error> {
        let (config, options) = (&context.config, SocketOptions::for_data(plan));
        let socket = os::sctp::listen(&config.on, &config.sctp_addresses, port, &options).map_err(
            |source| {
                let message =
                    format!("cannot listen for SCTP on port {port}: {}", os::describe(&source));
                Error::new(ErrorCode::SocketSetUp, message)
            },
        )?;
        Ok(Self { context, socket, cookie, accepted: 0, nameless: VecDeque::new() })
    }

    /// The next association of this test, if one shows itself within `wait`.
    pub fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Error> {
        const MAX_NAMELESS: usize = 2 * Plan::MAX_STREAMS as usize;
        let waiting = self.nameless.iter().map(|(_, socket)| socket);
        let ready =
            os::wait::any_readable(&waiting.chain([&self.socket]).collect::<Vec<_>>(), wait)?;
        let spoken = ready.iter().position(|ready| *ready).and_then(|at| self.nameless.remove(at));
        if let Some((order, socket)) = spoken {
            // The cookie is one message, so it comes whole.
            let mut first = [0; Cookie::BYTES];
            let length = socket.receive(&mut first, false).unwrap_or(0);
            let is_ours = Cookie::parse(&first[..length]) == Some(self.cookie);
            return Ok(is_ours.then(|| Delivery {
                socket: Arc::new(socket),
                order,
                first: Vec::new(),
            }));
        }
        let allowed = |(_, from): &(Socket, std::net::SocketAddr)| {
            self.context.config.limits.allows(from.ip())
        };
        if let Some((socket, _)) = os::listen::accept(&self.socket)?.filter(allowed) {
            if self.nameless.len() >= MAX_NAMELESS {
                self.nameless.pop_front();
            }
            self.accepted += 1;
            self.nameless.push_back((self.accepted, socket));
        }
        Ok(None)
    }
}
