//! A real transfer that is slower than the network.

use crate::diagnosis::{
    Draft, Facts,
    draft::shell_word,
    facts::{
        Tcp,
        application::{Application, SSH_WINDOW_BYTES},
    },
};
use model::{
    Role,
    diagnosis::Cause,
    units::{format_rate, format_size, format_time},
};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let app = facts.application.as_ref().filter(|app| app.is_slow)?;
    if facts.target.scheme.is_peer() { Some(beside_tcp(facts, app)) } else { alone(facts, app) }
}

fn ssh_window(facts: &Facts, app: &Application) -> Option<String> {
    Some(format!(
        "SSH's channel window of {} allows {} at {}.",
        format_size(SSH_WINDOW_BYTES as u64),
        format_rate(app.ssh_window_rate?),
        format_time(facts.rtt?)
    ))
}

fn with_streams(draft: Draft, facts: &Facts, app: &Application, several: &Tcp) -> Draft {
    let (target, way) = (shell_word(&app.target.to_string()), facts.direction.name());
    let command = format!("goodput test {target} --{way} --streams {}", several.streams);
    draft.command(Some(Role::Client), "Or use several connections", command)
}

fn beside_tcp(facts: &Facts, app: &Application) -> Draft {
    let rate = app.one.rate.value;
    let scaling = app.several.as_ref().filter(|several| several.rate.value > 1.25 * rate);
    let together = app.several.as_ref().map_or(String::new(), |several| {
        format!(" With {} connections it got {}.", several.streams, format_rate(several.rate.value))
    });
    let (reason, advice) = if let Some(window) = ssh_window(facts, app) {
        (window, "Use HTTPS or an SSH with a larger window, such as HPN-SSH.")
    } else if app.client_is_busy {
        ("The client's CPU was busy throughout.".into(), "Choose a faster cipher, such as AES-GCM.")
    } else if scaling.is_some() {
        (
            "So each connection is limited.".into(),
            "Look for a rate limit in the server's settings (nginx: limit_rate; vsftpd: \
             local_max_rate), or for a busy core there.",
        )
    } else if app.far_disk {
        (
            "The server's disk is in that figure.".into(),
            "Check the server's disk and CPU during a transfer, and any limit on its total rate.",
        )
    } else {
        (String::new(), "Check the server's CPU during a transfer, and any limit on its rate.")
    };
    let name = app.target.scheme.name().to_uppercase();
    let mut evidence = format!(
        "{name} got {} where one plain TCP stream got {}.{together} {reason}",
        format_rate(rate),
        format_rate(facts.rate())
    );
    if app.target.host != facts.target.host {
        evidence += " The two went to different host names, so their paths may differ too.";
    }
    let summary = format!("The {name} transfer is slower than the network");
    let reachable = scaling.map_or(facts.rate(), |several| several.rate.value.min(facts.rate()));
    let draft = Draft::new(facts, Cause::Application, summary, evidence.trim_end().into())
        .expected_rate(rate, Some(reachable))
        .min_weight(1.0 - rate / facts.rate())
        .advise(advice);
    match scaling {
        Some(several) => with_streams(draft, facts, app, several),
        None => draft,
    }
}

/// With only a file server as the target: a limit on each connection that no window explains.
fn alone(facts: &Facts, app: &Application) -> Option<Draft> {
    let several = app.several.as_ref()?;
    let reason = ssh_window(facts, app).or_else(|| {
        let size = format_size(app.tiny_flight? as u64);
        Some(format!("With only {size} in flight, no TCP window is the cause."))
    })?;
    let [one, all] = [facts.rate(), several.rate.value].map(format_rate);
    let evidence = format!("One connection got {one} and {} got {all}. {reason}", several.streams);
    let summary = "Each transfer is held below the network's rate".into();
    let draft = Draft::new(facts, Cause::Application, summary, evidence)
        .unsettles_rate()
        .expected_rate(facts.rate(), Some(several.rate.value))
        .advise("Look for a rate limit or a small window in the server's settings.");
    Some(with_streams(draft, facts, app, several))
}
