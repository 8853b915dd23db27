//! A request to stop early.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<State>);

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    parent: Option<Cancel>,
    deadline: Option<Instant>,
}

impl Cancel {
    /// The longest that a wait may go without looking at its `Cancel`.
    pub const CHECK_EVERY: Duration = Duration::from_millis(50);

    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled with this one, and can be cancelled without it.
    pub fn child(&self) -> Self {
        self.child_until(None)
    }

    /// A [`Self::child`] that also cancels itself at `deadline`.
    pub fn child_until(&self, deadline: Option<Instant>) -> Self {
        Self(Arc::new(State { parent: Some(self.clone()), deadline, ..State::default() }))
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Relaxed)
            || self.0.parent.as_ref().is_some_and(Self::is_cancelled)
            || self.0.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Sleeps, and returns false if cancelled meanwhile.
    pub fn sleep(&self, time: Duration) -> bool {
        let end = Instant::now() + time;
        while !self.is_cancelled() {
            match end.checked_duration_since(Instant::now()) {
                Some(left) => std::thread::sleep(left.min(Self::CHECK_EVERY)),
                None => return true,
            }
        }
        false
    }
}

#[cfg(test)]
#[test]
fn cancelling_reaches_the_children_and_never_the_parent() {
    let parent = Cancel::new();
    let (child, sibling) = (parent.child(), parent.child());
    let (grandchild, expired) = (sibling.child(), parent.child_until(Some(Instant::now())));
    child.cancel();
    let seen = || [&parent, &child, &grandchild, &expired].map(Cancel::is_cancelled);
    assert_eq!(seen(), [false, true, false, true]);
    parent.cancel();
    assert_eq!(seen(), [true; 4]);
}
