//! Chooses the stored runs that a prediction may rest on.

use history::{NetworkPath, Pool, Setup};
use model::{Direction, Link, Run};
use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

/// What a transfer would use if it started now.
pub struct LocalHost<'a> {
    pub host_name: String,
    /// Empty if the target's name does not resolve.
    pub addresses: Vec<IpAddr>,
    pub link_toward: &'a dyn Fn(SocketAddr) -> Option<Link>,
}

/// How sure it is that a pool's path is the one that the transfer would take; the surest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathMatch {
    Same,
    /// Its runs do not say which link they used, as imported ones do not.
    LinkUnknown,
    /// This host has no route to the target just now.
    Unreachable,
    Other,
}

impl LocalHost<'_> {
    pub fn path_match(&self, pool: &Pool) -> PathMatch {
        let address: Option<IpAddr> = pool.path.address.parse().ok();
        let moved =
            address.is_some_and(|a| !self.addresses.is_empty() && !self.addresses.contains(&a));
        let link = || (self.link_toward)((address?, pool.setup.port).into());
        match (&pool.path.interface, link()) {
            _ if moved => PathMatch::Other,
            (None, _) => PathMatch::LinkUnknown,
            (_, None) => PathMatch::Unreachable,
            (_, Some(link)) if pool.path.source == self.host_name && pool.path.uses(&link) => {
                PathMatch::Same
            }
            _ => PathMatch::Other,
        }
    }
}

/// The kind of transfer to predict.
pub struct TransferSpec {
    pub direction: Direction,
    pub port: u16,
    /// The settings that the user named; `None` asks for the default.
    pub settings: BTreeMap<String, Option<String>>,
}

pub fn is_rate_limited(setup: &Setup) -> bool {
    ["rate", "fq-rate"].iter().any(|name| setup.settings.contains_key(*name))
}

/// Datagrams at a set rate, requests, or traffic both ways at once say little about a transfer.
pub fn is_transfer(pool: &Pool) -> bool {
    ["udp", "duplex", "rr", "crr"].iter().all(|name| !pool.setup.settings.contains_key(*name))
}

impl TransferSpec {
    pub fn allows(&self, pool: &Pool) -> bool {
        pool.path.direction == self.direction && self.allows_setup(pool)
    }

    pub fn allows_setup(&self, pool: &Pool) -> bool {
        let stored = &pool.setup.settings;
        pool.setup.port == self.port
            && self.settings.iter().all(|(name, value)| stored.get(name) == value.as_ref())
    }

    /// The surest path, and on it the plainest settings with runs enough for a range. `pools` come newest first.
    pub fn choose<'a>(&self, pools: &'a [(Pool, PathMatch)]) -> Option<&'a (Pool, PathMatch)> {
        let allowed = pools
            .iter()
            .filter(|(pool, path_match)| *path_match != PathMatch::Other && self.allows(pool));
        allowed.min_by_key(|(pool, path_match)| {
            let unasked = pool.setup.settings.keys().any(|name| !self.settings.contains_key(name));
            (*path_match, is_rate_limited(&pool.setup), unasked, pool.runs < 3)
        })
    }
}

/// Whether `run` belongs to `pool`.
pub fn contains(pool: &Pool, run: &Run) -> bool {
    pool.path == NetworkPath::of(run, pool.path.direction) && pool.setup == Setup::of(run)
}
