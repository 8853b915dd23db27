//! Runs trials that leave the machine nearly idle beside each other.

use std::{sync::Mutex, thread};

/// Works on `at_once` items at a time, and then on those that need the machine to themselves.
pub fn side_by_side<T: Send, R: Send>(
    items: Vec<T>,
    at_once: usize,
    alone: fn(&T) -> bool,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (last, shared): (Vec<_>, Vec<_>) =
        items.into_iter().enumerate().partition(|(_, i)| alone(i));
    let (queue, results) = (Mutex::new(shared.into_iter()), Mutex::new(Vec::new()));
    let take = || queue.lock().expect("the queue").next();
    let finish = |(index, item)| {
        let result = work(item);
        results.lock().expect("the results").push((index, result));
    };
    thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| std::iter::from_fn(take).for_each(finish));
        }
    });
    last.into_iter().for_each(finish);
    let mut results: Vec<(usize, R)> = results.into_inner().expect("the results");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
