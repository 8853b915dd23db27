//! The server's log: a line for each test, with its protocol, peer and result.

use crate::output;
use engine::Cancel;
use model::{Event, Run};
use protocols::{iperf3::ServerOutput, server::Observer};
use runner::storage::Recorder;
use session::Watcher;

#[derive(Clone)]
pub struct Log {
    pub json: bool,
    pub recorder: Recorder,
    pub stop_after_test: Option<Cancel>,
    #[cfg(feature = "web")]
    pub site: std::sync::Arc<crate::web::Site>,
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
        output::note(format_args!("{:.0} {message}", jiff::Timestamp::now()));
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
            output::say(output::server_log_line(&run));
        }
        self.stop_after_test.iter().for_each(Cancel::cancel);
    }

    fn server_output(&mut self, run: &Run) -> Option<ServerOutput> {
        Some(ServerOutput::Text(output::summary(run) + "\n"))
    }
}
