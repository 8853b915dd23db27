//! `goodput ui`: a page to run and watch tests and to browse the history. `docs/ui.md` has its API.

mod access;
mod desk;
mod form;
mod job;
mod routes;
mod serving;

use crate::{
    commands::{Exit, Failure, Outcome, interrupt},
    render,
};
use access::Access;
use engine::Cancel;
use os::listen::ListenOn;
use routes::Routes;
use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    thread,
};

const MAX_CONNECTIONS: usize = 64;

#[derive(clap::Args)]
pub struct UiArgs {
    /// Port for the page; 0 takes any free one
    #[arg(long, short, value_name = "N", default_value_t = 5280)]
    port: u16,
    /// Listen on this address; any but loopback needs the token in the printed link
    #[arg(long, value_name = "ADDR", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// Open the page in this host's browser
    // Not with a token, which other users could read from the opener's command line.
    #[arg(long, conflicts_with = "bind")]
    open: bool,
}

impl UiArgs {
    pub fn run(self) -> Outcome {
        let asked = SocketAddr::new(self.bind, self.port);
        let on = ListenOn { address: Some(asked), ..ListenOn::default() };
        let listener = on.tcp(self.port, false).map_err(|error| {
            let cause = os::describe(&error);
            Failure::failed(format!("cannot listen on {asked}: {cause}; change --port or --bind"))
        })?;
        let access = Access::at(self.bind).map_err(Failure::failed)?;
        let cancel = interrupt();
        let address = reachable(os::local_address(&listener).unwrap_or(asked));
        render::say(format_args!("Open http://{address}/{} (Ctrl-C ends it)", access.query()));
        if self.open {
            thread::spawn(move || {
                if let Err(error) = os::browser::open(&format!("http://{address}/")) {
                    let cause = os::describe(&error);
                    render::warn(format_args!("cannot open a browser: {cause}; use the link"));
                }
            });
        }
        let routes = Arc::new(Routes::new(access));
        while !cancel.is_cancelled() {
            let accepted = os::wait::readable(&listener, Cancel::CHECK_EVERY)
                .and_then(|_| os::listen::accept(&listener));
            match accepted {
                // Each connection's thread holds one reference.
                Ok(Some((socket, _))) if Arc::strong_count(&routes) <= MAX_CONNECTIONS => {
                    let routes = routes.clone();
                    // Without a thread the connection closes, and the page says so.
                    let _ = thread::Builder::new().spawn(move || routes.serve(&socket));
                }
                Ok(_) => {}
                // A lack of descriptors or memory may pass.
                Err(_) => _ = cancel.sleep(Cancel::CHECK_EVERY),
            }
        }
        routes.desk.close();
        Ok(Exit::Measured)
    }
}

/// An address to type, where the listener is on all of them.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let suits = |ip: &IpAddr| ip.is_ipv4() || address.is_ipv6();
        let ip = os::link::reachable_addresses().into_iter().find(suits);
        address.set_ip(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()));
    }
    address
}
