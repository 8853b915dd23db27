//! The making of one [`Run`], the same for every protocol and at either end.

use crate::{Error, ErrorCode};
use model::{Check, CheckKind, Event, Host, Link, Request, Role, Run};
use os::{host::HostWatch, link::LinkWatch};
use std::{
    any::Any,
    borrow::Borrow,
    hash::{BuildHasher, RandomState},
};
use wire::iperf3::ServerOutput;

/// Follows one test.
pub trait Watcher {
    fn event(&mut self, event: &Event);

    /// What only one protocol has to say, in a type of its own. Its drop-in prints that.
    fn detail(&mut self, _detail: &dyn Any) {}

    /// What to send an iperf3 client that asked for the server's output. `run` has its flows.
    fn server_output(&mut self, _run: &Run) -> Option<ServerOutput> {
        None
    }
}

impl<F: FnMut(&Event)> Watcher for F {
    fn event(&mut self, event: &Event) {
        self(event);
    }
}

/// Twelve characters that are easy to type. The first is a letter past `f`, so that nothing,
/// such as a spreadsheet, takes an id for a number.
pub fn new_id() -> String {
    const LETTERS: &[u8; 32] = b"ghjkmnpqrstvwxyz0123456789abcdef";
    let random = RandomState::new().hash_one(std::time::SystemTime::now());
    let letter = |place: u64| {
        char::from(LETTERS[(random >> (5 * place)) as usize % if place == 0 { 16 } else { 32 }])
    };
    (0..12).map(letter).collect()
}

/// A run in the making. A session fills in [`Self::run`] and reports through [`Self::emit`].
pub struct RunBuilder<'a> {
    pub run: Run,
    pub watcher: &'a mut dyn Watcher,
    link: Option<LinkWatch>,
    host: Option<HostWatch>,
}

impl<'a> RunBuilder<'a> {
    pub fn at_client(request: &Request, watcher: &'a mut dyn Watcher) -> Self {
        Self::new(Role::Client, os::process::host_name(), request, watcher)
    }

    pub fn new(
        role: Role,
        source: String,
        request: &Request,
        watcher: &'a mut dyn Watcher,
    ) -> Self {
        let mut run = Run::new(new_id(), jiff::Timestamp::now(), role, source, request);
        run.end_mut(role).program = Some(model::PROGRAM.into());
        Self { run, watcher, link: None, host: None }
    }

    /// Passes an event on. `Started` also gives the run its addresses and the interface to watch.
    pub fn emit(&mut self, event: &Event) {
        if let Event::Started(started) = event {
            let role = self.run.role;
            for (role, address) in
                [(role, started.local_address), (role.other(), started.remote_address)]
            {
                let end = self.run.end_mut(role);
                end.address = end.address.or(address);
            }
            self.watch_link(started.local_address);
        }
        self.watcher.event(event);
    }

    /// Finds the interface ahead of `Started`, for when the far end's clock runs from then. It
    /// takes longer the more interfaces there are.
    pub fn watch_link(&mut self, address: Option<std::net::SocketAddr>) {
        self.link = self.link.take().or_else(|| LinkWatch::start(address?.ip()));
        self.host.get_or_insert_with(HostWatch::start);
    }

    /// This end's interface, with what it has dropped since the test started.
    pub fn link(&self) -> Option<Link> {
        self.link.as_ref().map(LinkWatch::finish)
    }

    /// This end's host, with what it has counted since then.
    pub fn host(&self) -> Option<Host> {
        self.host.as_ref().map(HostWatch::finish)
    }

    /// Notes the error that ended the test. What was measured before it stays, marked cut short.
    pub fn fail(&mut self, error: impl Borrow<Error>) {
        self.run.fail(error.borrow().code(), error.borrow().to_string());
        self.run.cut_short |= self.run.has_figures();
    }

    /// Adds the link, the host, the warnings and the checks.
    fn conclude(&mut self) -> &mut Run {
        let role = self.run.role;
        if let Some(link) = self.link.take() {
            self.run.end_mut(role).link = Some(link.finish());
        }
        if let Some(host) = self.host.take() {
            self.run.end_mut(role).host = Some(host.finish());
        }
        let run = &mut self.run;
        if let Some(lack) = run.lack_of_data() {
            run.fail(if run.cut_short { ErrorCode::Interrupted } else { ErrorCode::NoData }, lack);
        }
        analysis::warnings::add_host_warnings(run);
        analysis::symptoms::add_warnings(run);
        // What was measured before a failure passes nothing.
        let figure = |kind: CheckKind, direction| {
            kind.figure(run, direction).filter(|_| run.error.is_none())
        };
        run.checks = Check::all(&run.plan, figure);
        run
    }

    /// Concludes the run and reports it.
    pub fn finish(mut self) -> Run {
        let event = Event::Finished(Box::new(self.conclude().clone()));
        self.watcher.event(&event);
        self.run
    }
}
