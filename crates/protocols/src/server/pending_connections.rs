//! Connections that have not yet asked for a test.

use crate::lock;
use os::Socket;
use std::{
    collections::HashMap,
    net::{Shutdown, SocketAddr},
    sync::{Arc, Mutex},
};

/// Oldest first.
#[derive(Debug, Default)]
pub(super) struct PendingConnections(Mutex<Vec<(SocketAddr, Arc<Socket>)>>);

impl PendingConnections {
    /// A full list makes room rather than refusing, so that silent connections cannot lock
    /// honest clients out.
    pub fn enter(&self, from: SocketAddr, socket: Arc<Socket>, limit: usize) {
        if lock(&self.0).len() >= limit {
            self.evict();
        }
        lock(&self.0).push((from, socket));
    }

    pub fn leave(&self, from: SocketAddr) {
        lock(&self.0).retain(|(waiting, _)| *waiting != from);
    }

    /// Closes the oldest connection of the address that has the most. Returns whether there was one.
    pub fn evict(&self) -> bool {
        let mut waiting = lock(&self.0);
        let mut counts = HashMap::new();
        for (from, _) in waiting.iter() {
            *counts.entry(from.ip()).or_insert(0) += 1;
        }
        let most = counts.values().max();
        let oldest = waiting.iter().position(|(from, _)| counts.get(&from.ip()) == most);
        oldest.map(|index| waiting.remove(index).1.shutdown(Shutdown::Both)).is_some()
    }

    pub fn close(&self) {
        for (_, socket) in lock(&self.0).drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
