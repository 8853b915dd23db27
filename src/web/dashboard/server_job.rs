//! The page as a server: the few flags of `goodput serve` that it offers, and what it shows.

use super::{job, job_state::JobState};
use crate::output;
use engine::Cancel;
use model::{Event, Scheme};
use os::listen::ListenOn;
use protocols::{
    Watcher, rfcomm,
    server::{Config, Observer, Server},
};
use runner::storage::Recorder;
use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

#[derive(clap::Args)]
pub struct ServeFlags {
    /// Listen on this address only [default: all]
    #[arg(long, value_name = "ADDR")]
    bind: Option<IpAddr>,
    /// Port for iperf3 and goodput [default: 5201]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Port for iperf2 [default: 5001]
    #[arg(long, value_name = "N")]
    iperf2_port: Option<u16>,
    /// Control port for nuttcp [default: 5000]
    #[arg(long, value_name = "N")]
    nuttcp_port: Option<u16>,
    /// Also listen on this Bluetooth RFCOMM channel, from 1 to 30
    #[arg(long, value_name = "CHANNEL", value_parser = model::bluetooth::parse_channel)]
    rfcomm: Option<u8>,
    /// Run one test at a time; the others wait in order
    #[arg(long)]
    queue: bool,
    /// Keep each test in the history
    #[arg(long)]
    save: bool,
}

impl ServeFlags {
    pub fn serve(
        self,
        jobs: &Arc<JobState>,
        recorder: Recorder,
        cancel: &Cancel,
    ) -> Result<(), String> {
        let ports = [
            (Scheme::Iperf3, self.port),
            (Scheme::Iperf2, self.iperf2_port),
            (Scheme::Nuttcp, self.nuttcp_port),
        ];
        let bluetooth = self.rfcomm.map(rfcomm::Listener::bind).transpose();
        let bluetooth = bluetooth.map_err(|error| error.to_string())?;
        let (server, errors) = Server::bind(Config {
            on: ListenOn { address: self.bind.map(|ip| (ip, 0).into()), ..ListenOn::default() },
            ports: ports
                .map(|(scheme, port)| (scheme, port.unwrap_or(scheme.default_port())))
                .into(),
            queue: self.queue,
            ..Config::default()
        });
        let listening = server.listening();
        if let (None, Some(error)) = (listening.first(), errors.first()) {
            return Err(error.to_string());
        }
        errors.iter().for_each(|error| jobs.log(format_args!("Warning: {error}")));
        for at in listening {
            jobs.log(format_args!("Listening for {} on {}", at.scheme.name(), at.address));
        }
        if let Some(listener) = &bluetooth {
            listener.obstacles().for_each(|obstacle| jobs.log(format_args!("Warning: {obstacle}")));
            for adapter in &listener.adapters {
                jobs.log(format_args!(
                    "Listening for rfcomm://{}/{}",
                    adapter.address, listener.channel
                ));
            }
        }
        let recorder = if self.save { recorder } else { Recorder::default() };
        let view = ServerView { jobs: jobs.clone(), recorder, newest: Arc::default() };
        let listen = |context: &_| bluetooth.map_or(Ok(()), |listener| listener.serve(context));
        server.run_with(Arc::new(view), cancel, listen).map_err(|error| os::describe(&error))
    }
}

#[derive(Clone)]
struct ServerView {
    jobs: Arc<JobState>,
    recorder: Recorder,
    /// Counts the tests that have started. The chart follows the newest, the log all.
    newest: Arc<AtomicUsize>,
}

impl Observer for ServerView {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        let (Self { jobs, recorder, newest }, mut number) = (self.clone(), None);
        Box::new(move |event: &Event| {
            if let Event::Started(_) = event {
                number = Some(newest.fetch_add(1, Ordering::Relaxed) + 1);
            }
            if number == Some(newest.load(Ordering::Relaxed)) {
                job::publish_event(&jobs, event);
            }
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
