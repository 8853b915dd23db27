//! A real transfer beside plain TCP, or beside several of itself.

use super::{
    Tcp,
    limit::{Limit, in_flight},
    path::Path,
};
use crate::reading::TcpReading;
use model::{Role, Scheme, Target, diagnosis::Purpose};

/// OpenSSH lets this much of a channel be unacknowledged, whatever TCP allows.
pub const SSH_WINDOW_BYTES: f64 = 2.0 * 1024.0 * 1024.0;

pub struct Application {
    pub target: Target,
    pub one: Tcp,
    pub several: Option<Tcp>,
    /// Clearly slower than plain TCP or, with only a file server, held down on each connection.
    pub is_slow: bool,
    /// What SSH's window allows, where the transfer got about that.
    pub ssh_window_rate: Option<f64>,
    /// The bytes in flight, where no TCP window is so small.
    pub tiny_flight: Option<f64>,
    pub client_is_busy: bool,
    pub far_disk: bool,
}

/// Whether a file ended before TCP could reach its rate.
pub fn is_too_short(transfer: &TcpReading) -> bool {
    let needed = (20.0 * transfer.base_rtt().unwrap_or(0.0)).clamp(0.5, 2.5);
    !transfer.run.target.scheme.is_peer() && transfer.flow.total.seconds < needed
}

pub(super) fn of(path: &Path, is_lossy: bool, limit: Option<Limit>) -> Option<Application> {
    const MIN_WINDOW_BYTES: f64 = 16_384.0;
    let is_alone = !path.one.run.target.scheme.is_peer();
    let (app, several) = match is_alone {
        true => (path.one, path.several),
        false => (path.tcp(Purpose::Application)?, path.tcp(Purpose::ApplicationStreams)),
    };
    let ssh_window_rate = (path.rtt.filter(|_| app.run.target.scheme == Scheme::Sftp))
        .map(|rtt| 8.0 * SSH_WINDOW_BYTES / rtt)
        .filter(|allowed| (0.7..1.1).contains(&(app.rate / allowed)));
    let tiny_flight = in_flight(path).filter(|bytes| is_alone && *bytes < MIN_WINDOW_BYTES);
    let is_slow = if is_alone {
        let has_reason = ssh_window_rate.or(tiny_flight).is_some();
        path.scales() && has_reason && !matches!(limit, Some(Limit::Buffer { .. }))
    } else {
        // Under steady loss, two runs of TCP differ widely by chance.
        let share = if is_lossy || !path.is_steady { 0.5 } else { 0.75 };
        app.rate < share * path.one.rate_range().low
    };
    Some(Application {
        target: app.run.target.clone(),
        one: Tcp::of(&app),
        several: several.as_ref().map(Tcp::of),
        is_slow: is_slow && !is_too_short(&app),
        ssh_window_rate,
        tiny_flight,
        client_is_busy: app.is_busy(Role::Client),
        far_disk: app.flow.far_disk == Some(true),
    })
}
