//! The page as a server, and what it shows of the tests.

use super::{job, job_state::JobState, readings::Reading};
use crate::output;
use engine::Cancel;
use model::Event;
use protocols::server::{Config, Observer};
use runner::storage::Recorder;
use serde_json::json;
use session::Watcher;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

pub struct ServerJob {
    pub config: Box<Config>,
    /// Keep each test in the history.
    pub save: bool,
}

impl ServerJob {
    pub fn serve(
        self,
        jobs: &Arc<JobState>,
        recorder: Recorder,
        cancel: &Cancel,
    ) -> Result<(), String> {
        let server = runner::start_server(*self.config).map_err(|error| error.to_string())?;
        for warning in server.skipped.iter().map(ToString::to_string).chain(server.warnings()) {
            jobs.warn(warning);
        }
        for at in server.listening() {
            jobs.log(format_args!("Listening for {} on {}", at.scheme.name(), at.address));
        }
        let places = Vec::from_iter(
            server
                .listening()
                .into_iter()
                .map(|at| format!("{} on {}", at.scheme.name(), at.address)),
        );
        jobs.publish("step", &json!({"text": format!("Listening for {}", places.join(", "))}));
        for (target, _) in server.endpoints() {
            jobs.log(format_args!("Listening for {target}"));
        }
        let recorder = if self.save { recorder } else { Recorder::default() };
        let view = ServerView { jobs: jobs.clone(), recorder, newest: Arc::default() };
        server.run(Arc::new(view), cancel).map_err(|error| os::describe(&error))
    }
}

#[derive(Clone)]
struct ServerView {
    jobs: Arc<JobState>,
    recorder: Recorder,
    /// Counts the tests that have started. The chart follows the newest, the list and the log all.
    newest: Arc<AtomicUsize>,
}

impl Observer for ServerView {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        let (Self { jobs, recorder, newest }, mut number) = (self.clone(), None);
        let mut name = String::new();
        Box::new(move |event: &Event| {
            if let (Event::Started(_), None) = (event, number) {
                number = Some(newest.fetch_add(1, Ordering::Relaxed) + 1);
            }
            if number == Some(newest.load(Ordering::Relaxed)) {
                job::publish_event(&jobs, event);
            }
            let client = match event {
                Event::Started(started) => {
                    let address = started
                        .remote_address
                        .map(|at| at.ip().to_canonical().to_string())
                        .unwrap_or_default();
                    name = format!(
                        "{address}, {} {}",
                        started.target.scheme.name(),
                        started.plan.transport.name()
                    );
                    Some(json!({"number": number, "name": name}))
                }
                Event::Interval(interval) => Some(
                    json!({"number": number, "name": name, "reading": Reading::of_interval(interval)}),
                ),
                Event::Stalled { direction, seconds } => Some(
                    json!({"number": number, "name": name, "reading": Reading::of_stall(*direction, *seconds)}),
                ),
                Event::Finished(_) => Some(json!({"number": number, "has_ended": true})),
                _ => None,
            };
            client.iter().for_each(|client| jobs.publish("client", client));
            if let Event::Finished(run) = event {
                let mut run = run.clone();
                recorder.record(&mut run);
                jobs.log(output::server_log_line(&run));
            }
        })
    }

    fn notice(&self, message: &str) {
        self.jobs.log(message);
    }
}
