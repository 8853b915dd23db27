//! Connections that have not yet asked for a test.

use crate::lock;
use os::Socket;
use std::{
    collections::HashMap,
    net::{Shutdown, SocketAddr},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

/// Oldest first.
#[derive(Debug, Default)]
pub(super) struct PendingConnections(Mutex<Vec<(SocketAddr, Arc<Socket>, Instant)>>);

impl PendingConnections {
    /// A full list makes room rather than refusing, so that silent connections cannot lock
    /// honest clients out.
    pub fn enter(&self, from: SocketAddr, socket: Arc<Socket>, limit: usize) {
        if lock(&self.0).len() >= limit {
            self.evict();
        }
        lock(&self.0).push((from, socket, Instant::now()));
    }

    pub fn leave(&self, from: SocketAddr) {
        lock(&self.0).retain(|(waiting, ..)| *waiting != from);
    }

    pub fn longest_wait(&self) -> Option<Duration> {
        lock(&self.0).first().map(|(.., since)| since.elapsed())
    }

    /// Closes the oldest connection of the address that has the most. Returns whether there was one.
    pub fn evict(&self) -> bool {
        let mut waiting = lock(&self.0);
        let mut counts = HashMap::new();
        for (from, ..) in waiting.iter() {
            *counts.entry(from.ip()).or_insert(0) += 1;
        }
        let most = counts.values().max();
        let oldest = waiting.iter().position(|(from, ..)| counts.get(&from.ip()) == most);
        oldest.map(|index| waiting.remove(index).1.shutdown(Shutdown::Both)).is_some()
    }

    pub fn close(&self) {
        for (_, socket, _) in lock(&self.0).drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
