//! `goodput iperf -s`.

use super::{bluetooth::ChannelPrinter, options, printer::Printer};
use crate::compat::{
    Environment,
    output::{Output, print_stderr},
};
use engine::Cancel;
use model::{Event, IpVersion, Role, Scheme};
use os::{
    listen::ListenOn,
    multicast::{GroupPort, Membership},
};
use protocols::{
    Watcher,
    iperf2::Detail,
    rfcomm::{self, Ends},
    server::{Config, Observer, Server},
};
use std::{
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

pub fn run(
    options: &options::Server,
    output: &Output,
    environment: Environment,
) -> Result<ExitCode, String> {
    let (server, errors) = Server::bind(config(options)?);
    if let Some(error) = errors.first() {
        return Err(error.to_string());
    }
    let membership = options.group.map(|group| Membership {
        group,
        sources: options.source.into_iter().collect(),
        device: options.plan.device.clone(),
    });
    let join = |membership| {
        let failed = |error| format!("cannot join {membership}: {}", os::describe(&error));
        GroupPort::join(membership, options.port).map_err(failed)
    };
    let group = membership.as_ref().map(join).transpose()?;
    let channel = u8::try_from(options.port).ok().filter(|_| options.plan.is_rfcomm());
    let bluetooth =
        channel.map(rfcomm::Listener::bind).transpose().map_err(|error| error.to_string())?;
    for obstacle in bluetooth.iter().flat_map(rfcomm::Listener::obstacles) {
        print_stderr(&format!("WARNING: {obstacle}"));
    }
    if options.daemon {
        let announce = |id| {
            print_stderr(&format!(
                "Running Iperf Server as a daemon\nThe Iperf daemon process ID : {id}"
            ));
            Ok(())
        };
        os::daemon::detach(announce).map_err(|error| os::describe(&error))?;
    }
    let cancel = (environment.interrupt)();
    if let Some(lifetime) = options.lifetime {
        let cancel = cancel.clone();
        let end = move || cancel.sleep(lifetime).then(|| cancel.cancel());
        thread::Builder::new().spawn(end).map_err(|error| os::describe(&error))?;
    }
    let printer = Printer::new(&options.style, &options.plan, output, &cancel);
    printer.listening(options.port, settings(options), server.buffer_bytes());
    let streams_left = options.streams_to_serve.map(|count| Arc::new(count.into()));
    let log = Arc::new(Log { printer, streams_left, cancel: cancel.clone() });
    let receive = |context: &_| {
        bluetooth.map_or(Ok(()), |listener| listener.serve(context))?;
        group.map_or(Ok(()), |port| protocols::iperf2::receive_group(context, port))
    };
    server.run_with(log, &cancel, receive).map_err(|error| os::describe(&error))?;
    Ok(ExitCode::SUCCESS)
}

fn config(options: &options::Server) -> Result<Config, String> {
    let plan = &options.plan;
    let only_ipv4 = plan.ip_version.filter(|version| *version == IpVersion::Ipv4);
    let resolve = |host: &String| os::connect::resolve(host, 0, only_ipv4, plan.timeout, &|| false);
    let addresses =
        plan.bind.as_ref().map(resolve).transpose().map_err(|error| error.to_string())?;
    // As in iperf, -V adds IPv6 to IPv4.
    let wants_ipv6 = plan.ip_version == Some(IpVersion::Ipv6);
    let address =
        addresses.and_then(|all| all.into_iter().min_by_key(|one| one.is_ipv6() != wants_ipv6));
    let ip_version = (!wants_ipv6 && address.is_none()).then_some(IpVersion::Ipv4);
    Ok(Config {
        on: ListenOn { address, ip_version, device: plan.device.clone() },
        ports: match options.group.is_some() || plan.is_rfcomm() {
            true => Vec::new(),
            false => vec![(Scheme::Iperf2, options.port)],
        },
        fixed_interval: plan.is_rfcomm() && plan.interval.is_some(),
        only: Some(plan.transport),
        queue: options.one_at_a_time,
        local: plan.clone(),
        detailed: options.style.enhanced,
        ..Config::default()
    })
}

fn settings(options: &options::Server) -> Vec<String> {
    let line = match (options.group, &options.plan.bind) {
        (Some(group), _) => match (options.source, &options.plan.device) {
            (None, None) => format!("Joining multicast group  {group}"),
            (Some(source), None) => format!("Joining multicast (S,G)={source},{group}"),
            (None, Some(device)) => format!("Joining multicast (*,G)=*,{group} w/iface {device}"),
            (Some(source), Some(device)) => {
                format!("Joining multicast (S,G)={source},{group} w/iface {device}")
            }
        },
        (None, Some(address)) => format!("Binding to local address {address}"),
        (None, None) => return Vec::new(),
    };
    vec![line]
}

#[derive(Clone)]
struct Log {
    printer: Printer,
    /// Of `-P`.
    streams_left: Option<Arc<AtomicU32>>,
    cancel: Cancel,
}

impl Observer for Log {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        Box::new(TestLog { log: self.clone(), channel: None })
    }

    fn notice(&self, message: &str) {
        print_stderr(&format!("iperf: {message}"));
    }
}

/// Prints one test.
struct TestLog {
    log: Log,
    channel: Option<ChannelPrinter>,
}

impl Watcher for TestLog {
    fn rfcomm(&mut self, ends: Ends) {
        self.channel
            .insert(ChannelPrinter::new(self.log.printer.clone(), Role::Server))
            .rfcomm(ends);
    }

    fn event(&mut self, event: &Event) {
        match &mut self.channel {
            Some(channel) => channel.event(event),
            None => self.log.printer.event(event),
        }
        if let (Event::Finished(run), Some(left)) = (event, &self.log.streams_left) {
            let serve = |left: u32| left.checked_sub(run.plan.streams).filter(|left| *left > 0);
            if left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, serve).is_err() {
                self.log.cancel.cancel();
            }
        }
    }

    fn iperf2(&mut self, detail: &Detail) {
        self.log.printer.iperf2(detail);
    }
}
