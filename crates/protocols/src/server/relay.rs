//! Runs a test for someone else, who waits on a control connection.

use super::{Context, TestSlot};
use engine::{Cancel, Notify};
use model::{Event, Request, Run};
use session::{Error, Watcher};
use std::{
    any::Any,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

/// The step that measures any request. It is given to the server, which lies below it.
pub type Measure = fn(&Request, &Cancel, &mut dyn Watcher) -> Run;

/// Passes each event to the server's log and to the requester's own watcher.
struct Forwarder<'a> {
    log: Box<dyn Watcher + Send>,
    watcher: &'a mut (dyn Watcher + Send),
    slot: &'a TestSlot,
    notify: &'a Notify,
    finished: &'a AtomicBool,
}

impl Watcher for Forwarder<'_> {
    fn event(&mut self, event: &Event) {
        let mut event = event.clone();
        if let Event::Finished(run) = &mut event {
            self.slot.note_overlap(run);
        }
        self.log.event(&event);
        self.watcher.event(&event);
        self.finished.store(matches!(event, Event::Finished(_)), Ordering::Release);
        self.notify.wake();
    }

    fn detail(&mut self, detail: &dyn Any) {
        self.watcher.detail(detail);
    }
}

/// `watcher` follows the test on its thread. Meanwhile `attend` is called whenever `notify` is
/// woken, and once after the last event. It may cancel the test, as does its error.
pub(crate) fn run(
    context: &Context,
    request: &Request,
    slot: &TestSlot,
    notify: &Notify,
    watcher: &mut (dyn Watcher + Send),
    mut attend: impl FnMut(&Cancel) -> Result<(), Error>,
) -> Result<(), Error> {
    let (stop, finished) = (context.cancel.child(), &AtomicBool::new(false));
    let mut forwarder = Forwarder { log: context.watch(), watcher, slot, notify, finished };
    thread::scope(|scope| {
        let measure = || (context.measure)(request, &stop, &mut forwarder);
        let test = thread::Builder::new().name("relay".into()).spawn_scoped(scope, measure)?;
        loop {
            let is_over = finished.load(Ordering::Acquire) || test.is_finished();
            attend(&stop).inspect_err(|_| stop.cancel())?;
            if is_over {
                return Ok(());
            }
            notify.wait(None);
        }
    })
}
