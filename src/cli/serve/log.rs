//! The server's log: a line for each test, with its protocol, peer and result.

use crate::output;
use engine::Cancel;
use model::{Event, Role, Run};
use protocols::{Watcher, iperf3::ServerOutput, server::Observer};
use runner::storage::Recorder;

#[derive(Clone)]
pub struct Log {
    pub json: bool,
    pub recorder: Recorder,
    pub stop_after_test: Option<Cancel>,
    #[cfg(feature = "web")]
    pub site: std::sync::Arc<crate::web::Site>,
}

fn stamp(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}

impl Observer for Log {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        Box::new(self.clone())
    }

    #[cfg(feature = "web")]
    fn http(
        &self,
        context: &protocols::server::Context,
        connection: &protocols::server::Connection,
    ) {
        self.site.serve(context, connection);
    }

    fn notice(&self, message: &str) {
        output::note(format_args!("{} {message}", stamp(jiff::Timestamp::now())));
    }
}

impl Watcher for Log {
    fn event(&mut self, event: &Event) {
        let Event::Finished(run) = event else { return };
        #[cfg(feature = "web")]
        self.site.metrics.count(run);
        let mut run = run.clone();
        self.recorder.record(&mut run);
        if self.json {
            output::say(output::json_line(&run));
        } else {
            let peer = match run.role {
                Role::Server => {
                    run.client.address.map_or(run.source.clone(), |address| address.to_string())
                }
                Role::Client => format!("for another host, to {}", run.target),
            };
            let (protocol, transport) = (run.target.scheme.name(), run.plan.transport.name());
            output::say(format_args!(
                "{} {protocol} {transport} {peer}: {}",
                stamp(run.time),
                output::one_line(&run)
            ));
        }
        self.stop_after_test.iter().for_each(Cancel::cancel);
    }

    fn server_output(&mut self, run: &Run) -> Option<ServerOutput> {
        Some(ServerOutput::Text(output::summary(run) + "\n"))
    }
}
