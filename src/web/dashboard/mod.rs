//! A page on which to run and watch tests and to browse the history. `docs/ui.md` has its API.

mod access;
mod again;
mod fields;
mod form;
mod job;
mod job_state;
mod readings;
mod routes;
mod server_job;
mod stored;

pub use access::Access;
pub use form::{Checked, CommandLine, Parsed, first_paragraph};
pub use server_job::ServerJob;

use engine::Cancel;
use os::Socket;
use routes::Routes;
use runner::storage::History;
use std::{sync::Arc, thread};

const MAX_CONNECTIONS: usize = 64;

/// Answers until `cancel` is set, and then lets the running job save its result.
pub fn serve(
    listener: &Socket,
    access: Access,
    command_line: CommandLine,
    history: History,
    cancel: &Cancel,
) {
    let routes = Arc::new(Routes::new(access, command_line, history));
    while !cancel.is_cancelled() {
        let accepted = os::wait::readable(listener, Cancel::CHECK_EVERY)
            .and_then(|_| os::listen::accept(listener));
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
    routes.jobs.close();
}
