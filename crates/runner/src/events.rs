//! Keeps a slow reader of events, such as a full pipe or a paused terminal, from holding up a test.

use model::Event;
use session::Error;
use std::{panic::resume_unwind, sync::mpsc, thread};

/// A quarter of an hour at the default interval. Beyond it the test waits, and nothing is lost.
const MAX_QUEUED_EVENTS: usize = 1000;

/// Runs `test` on a thread of its own, and passes its events to `on_event` on this one.
pub(crate) fn forward<T: Send>(
    test: impl FnOnce(&mut dyn FnMut(&Event)) -> T + Send,
    on_event: &mut dyn FnMut(&Event),
) -> Result<T, Error> {
    let (sender, events) = mpsc::sync_channel(MAX_QUEUED_EVENTS);
    thread::scope(|scope| {
        let test = move || test(&mut |event| _ = sender.send(event.clone()));
        let running = thread::Builder::new().spawn_scoped(scope, test);
        let running = running.map_err(Error::cannot("start a thread"))?;
        events.into_iter().for_each(|event| on_event(&event));
        Ok(running.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}
