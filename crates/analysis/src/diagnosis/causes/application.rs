//! A real transfer that is slower than plain TCP on the same path.

use super::window;
use crate::{
    diagnosis::{Draft, Path, draft::shell_word},
    reading::TcpReading,
};
use model::{
    Role, Scheme,
    diagnosis::{Cause, Purpose},
    units::{format_rate, format_size, format_time},
};

/// OpenSSH lets this much of a channel be unacknowledged, whatever TCP allows.
const SSH_WINDOW_BYTES: f64 = 2.0 * 1024.0 * 1024.0;

/// Whether a file ended before TCP could reach its rate.
pub(in crate::diagnosis) fn is_too_short(transfer: &TcpReading) -> bool {
    let needed = (20.0 * transfer.base_rtt().unwrap_or(0.0)).clamp(0.5, 2.5);
    !transfer.run.target.scheme.is_peer() && transfer.flow.total.seconds < needed
}

pub(in crate::diagnosis) fn is_slow(path: &Path) -> bool {
    // Under steady loss, two runs of TCP differ widely by chance.
    let share = if super::path_loss::rule(path).is_some() { 0.5 } else { 0.75 };
    let app = path.tcp(Purpose::Application).filter(|app| !is_too_short(app));
    app.is_some_and(|app| app.rate < share * path.one.rate)
}

fn ssh_window(app: &TcpReading, rtt: Option<f64>) -> Option<String> {
    let rtt = rtt.filter(|_| app.run.target.scheme == Scheme::Sftp)?;
    let allowed = 8.0 * SSH_WINDOW_BYTES / rtt;
    (0.7..1.1).contains(&(app.rate / allowed)).then(|| {
        format!(
            "SSH's channel window of {} allows {} at {}.",
            format_size(SSH_WINDOW_BYTES as u64),
            format_rate(allowed),
            format_time(rtt)
        )
    })
}

fn with_streams(draft: Draft, several: &TcpReading) -> Draft {
    let (target, streams) = (shell_word(&several.run.target.to_string()), several.run.plan.streams);
    let command =
        format!("goodput test {target} --{} --streams {streams}", several.direction.name());
    draft.command(Some(Role::Client), "Or use several connections", command)
}

pub(super) fn beside_tcp(path: &Path) -> Option<Draft> {
    let app = path.tcp(Purpose::Application).filter(|_| is_slow(path))?;
    let several = path.tcp(Purpose::ApplicationStreams);
    let scaling = several.filter(|several| several.rate > 1.25 * app.rate);
    let together = several.map_or(String::new(), |several| {
        format!(
            " With {} connections it got {}.",
            several.run.plan.streams,
            format_rate(several.rate)
        )
    });
    let (reason, advice) = if let Some(window) = ssh_window(&app, path.rtt) {
        (window, "Use HTTPS or an SSH with a larger window, such as HPN-SSH.")
    } else if app.is_busy(Role::Client) {
        ("The client's CPU was busy throughout.".into(), "Choose a faster cipher, such as AES-GCM.")
    } else if scaling.is_some() {
        (
            "So each connection is limited.".into(),
            "Look for a rate limit in the server's settings (nginx: limit_rate; vsftpd: \
             local_max_rate), or for a busy core there.",
        )
    } else if app.flow.far_disk == Some(true) {
        (
            "The server's disk is in that figure.".into(),
            "Check the server's disk and CPU during a transfer (iostat -x 1, top), and any limit \
             on its total rate.",
        )
    } else {
        (String::new(), "Check the server's CPU during a transfer, and any limit on its rate.")
    };
    let name = app.run.target.scheme.name().to_uppercase();
    let mut evidence = format!(
        "{name} got {} where one plain TCP stream got {}.{together} {reason}",
        format_rate(app.rate),
        format_rate(path.one.rate)
    );
    if app.run.target.host != path.one.run.target.host {
        evidence += " The two went to different host names, so their paths may differ too.";
    }
    let summary = format!("The {name} transfer is slower than the network");
    let draft = Draft::new(path, Cause::Application, summary, evidence.trim_end().into());
    let reachable = scaling.map_or(path.one.rate, |several| several.rate.min(path.one.rate));
    let draft = draft.secondary().expected_rate(app.rate, Some(reachable)).advise(advice);
    let draft = draft.min_weight(1.0 - app.rate / path.one.rate);
    Some(match scaling {
        Some(several) => with_streams(draft, &several),
        None => draft,
    })
}

/// With only a file server as the target: a limit on each connection that no window explains.
pub(super) fn alone(path: &Path) -> Option<Draft> {
    const MIN_WINDOW_BYTES: f64 = 16_384.0;
    let (app, several) = (path.one, path.several?);
    if app.run.target.scheme.is_peer() || is_too_short(&app) || !path.scales() {
        return None;
    }
    let used = window::in_flight(path).filter(|_| !window::is_limiting(path))?;
    let reason = ssh_window(&app, path.rtt).or_else(|| {
        let size = format_size(used as u64);
        (used < MIN_WINDOW_BYTES)
            .then(|| format!("With only {size} in flight, no TCP window is the cause."))
    })?;
    let evidence = format!(
        "One connection got {} and {} got {}. {reason}",
        format_rate(app.rate),
        several.run.plan.streams,
        format_rate(several.rate)
    );
    let draft = Draft::new(
        path,
        Cause::Application,
        "Each transfer is held below the network's rate".into(),
        evidence,
    )
    .expected_rate(app.rate, Some(several.rate))
    .advise("Look for a rate limit or a small window in the server's settings.");
    Some(with_streams(draft, &several))
}
