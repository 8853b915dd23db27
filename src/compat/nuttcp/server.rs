//! Runs a server. Like nuttcp's, it sends its results to the client and prints none itself.

use super::{args::Server, print_notice};
use crate::compat::{Environment, output::LogQueue};
use engine::Cancel;
use model::{Event, IpVersion, Plan, Scheme};
use os::listen::ListenOn;
use protocols::server::{Config, Observer};
use session::Watcher;
use std::sync::Arc;

/// Ends the server after one test, if it has something to cancel.
struct Tests(Option<Cancel>);

impl Observer for Tests {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        let server = self.0.clone();
        Box::new(move |event: &Event| {
            if let (Event::Finished(_), Some(server)) = (event, &server) {
                server.cancel();
            }
        })
    }

    fn notice(&self, message: &str) {
        print_notice(message);
    }
}

pub fn run(options: &Server, environment: Environment) -> Result<(), String> {
    options.notices.iter().for_each(|text| print_notice(text));
    let ip_version = match (options.ipv6, options.ipv4_too) {
        (false, _) => Some(IpVersion::Ipv4),
        (true, false) => Some(IpVersion::Ipv6),
        (true, true) => None,
    };
    let local = Plan::default();
    let server = runner::start_server(Config {
        on: ListenOn { ip_version, ..ListenOn::default() },
        ports: vec![(Scheme::Nuttcp, options.port)],
        queue: options.one_at_a_time || options.one_shot,
        local: Plan {
            timeout: options.idle_time.unwrap_or(local.timeout),
            interval: None,
            ..local
        },
        ..Config::default()
    })
    .map_err(|error| format!("{error}; choose another with -P"))?;
    if !options.foreground {
        os::daemon::detach(|_| Ok(()))
            .map_err(|error| format!("{}; use --nofork", os::describe(&error)))?;
    }
    let signal = (environment.interrupt)();
    let cancel = signal.child();
    let _queue = LogQueue::start(&signal);
    let tests = Tests(options.one_shot.then(|| cancel.clone()));
    server.run(Arc::new(tests), &cancel).map_err(|error| os::describe(&error))
}
