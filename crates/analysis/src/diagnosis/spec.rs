//! From what a user asked to the requests that a diagnosis starts with.

use super::DiagnosisSpec;
use model::{
    Capability, Directions, Target,
    settings::{Flags, SettingError, Settings},
};

const MAX_VIAS: usize = 8;
const TCP_SECONDS: std::ops::RangeInclusive<f64> = 1.0..=60.0;
const FOR_TEST_SERVERS: [&str; 5] =
    ["username", "server-key", "pkcs1-padding", "exclusive", "data-port"];
const FOR_FILE_SERVERS: [&str; 3] = ["identity", "ssh-option", "ca-file"];

pub struct DiagnoseFlags;

impl Flags for DiagnoseFlags {
    const COMMAND: &str = "diagnose";
    const OWN: &[(&str, Option<&str>)] = &[
        ("up", Some("Only towards the far end")),
        ("down", Some("Only from the far end [default for a file]")),
        ("both", Some("Up, then down [default for a test server]")),
        (
            "time",
            Some("Length of each TCP test, from 1s to 60s [default: 3s to 7s, by the round trip]"),
        ),
        ("identity", Some("SSH private key, for sftp://")),
        ("ssh-option", None),
        ("ca-file", None),
        ("label", None),
        ("tag", None),
    ];
}

fn check_targets(target: &Target, app: Option<&Target>, vias: &[Target]) -> Result<(), String> {
    let named = [("", target)].into_iter().chain(app.map(|app| ("--app: ", app)));
    for (flag, target) in named.chain(vias.iter().map(|via| ("--via: ", via))) {
        if !target.scheme.can(Capability::Ip) {
            return Err(format!(
                "{flag}a diagnosis needs an IP path; measure this target with 'goodput test'"
            ));
        } else if target.is_multicast() {
            return Err(format!("{flag}a multicast group cannot be diagnosed"));
        }
    }
    let errors = [
        (
            app.is_some_and(|app| app.scheme.is_peer()),
            "--app needs the URL of a file server, such as sftp://me@host",
        ),
        (
            app.is_some() && !target.scheme.is_peer(),
            "--app is compared with plain TCP, so the target must be a test server",
        ),
        (
            vias.iter().any(|via| !via.scheme.is_peer()),
            "--via needs a test server, such as HOST or iperf2://HOST",
        ),
        (vias.len() > MAX_VIAS, "--via can be given at most 8 times"),
    ];
    errors.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, text)| Err(text.into()))
}

impl DiagnosisSpec {
    /// With UDP, and still without any password or token.
    pub fn new(
        target: Target,
        settings: &Settings,
        app: Option<Target>,
        vias: Vec<Target>,
    ) -> Result<Self, SettingError> {
        DiagnoseFlags::check(settings)?;
        check_targets(&target, app.as_ref(), &vias).map_err(SettingError::Conflict)?;
        let mut request = settings
            .request_without(target, if app.is_some() { &FOR_FILE_SERVERS } else { &[] })?;
        if request.target.scheme.is_peer() && !["up", "down"].iter().any(|name| settings.has(name))
        {
            request.plan.direction = Directions::Both;
        }
        let tcp_seconds =
            settings.has("time").then(|| request.plan.time.map_or(0.0, |time| time.as_secs_f64()));
        if tcp_seconds.is_some_and(|seconds| !TCP_SECONDS.contains(&seconds)) {
            let message = "--time is the length of each TCP test, from 1s to 60s";
            return Err(SettingError::Conflict(message.into()));
        }
        let mut left_out = FOR_TEST_SERVERS.to_vec();
        // Congestion control belongs to the sender, and a file server cannot be asked to change it.
        left_out.extend((request.plan.direction != Directions::Up).then_some("congestion"));
        let app = app.map(|app| settings.request_without(app, &left_out)).transpose()?;
        // A login is for the target alone: it is never offered to a server along the way.
        let left_out = [&FOR_TEST_SERVERS[..], &FOR_FILE_SERVERS].concat();
        let vias = vias.into_iter().map(|via| settings.request_without(via, &left_out));
        let vias = vias.collect::<Result<_, _>>()?;
        Ok(Self { request, app, vias, no_udp: false, tcp_seconds, token: None })
    }
}
