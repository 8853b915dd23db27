//! Settings that run, but probably not as they were meant.

use super::Settings;
use crate::{Request, Warning};

/// A bare rate below this was probably meant in Mbit/s.
const MIN_BARE_RATE: f64 = 10_000.0;
/// A bare round trip above this was probably meant in milliseconds.
const MAX_BARE_LATENCY: f64 = 2.0;

fn warning(message: String) -> Warning {
    Warning { code: "doubtful-setting".into(), message }
}

impl Settings {
    /// What is doubtful whatever the target.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut messages = Vec::new();
        for name in &self.replaced {
            messages.push(format!("--{name} was given more than once, and only the last counts"));
        }
        let switch = ["up", "down", "both", "duplex"].into_iter().find(|name| self.has(name));
        if let Some((switch, value)) = switch.zip(self.value("direction"))
            && !switch.eq_ignore_ascii_case(value.trim())
        {
            messages.push(format!("--{switch} and --direction disagree, and only one counts"));
        }
        let tags = self.iter().filter(|(name, _)| *name == "tag");
        let tags: Vec<_> = tags.filter_map(|(_, tag)| tag.split_once('=')).collect();
        for (index, (key, value)) in tags.iter().enumerate() {
            if tags[..index].iter().any(|(k, v)| k.trim() == key.trim() && v != value) {
                messages.push(format!(
                    "--tag {key} was given more than once, and only the last counts"
                ));
            }
        }
        messages.extend(self.iter().filter_map(|(name, value)| missing_unit(name, value)));
        messages.into_iter().map(warning).collect()
    }
}

fn missing_unit(name: &str, value: &str) -> Option<String> {
    let number: f64 = value.trim().parse().ok()?;
    let (taken, meant, suffix) = match name {
        "rate" | "min-rate" | "fq-rate" if number > 0.0 && number < MIN_BARE_RATE => {
            ("bit/s", "Mbit/s", "M")
        }
        "max-latency" | "max-jitter" if number > MAX_BARE_LATENCY => {
            ("seconds", "milliseconds", "ms")
        }
        _ => return None,
    };
    Some(format!("--{name} {number} means {number} {taken}; for {meant}, write {number}{suffix}"))
}

pub(super) fn of_request(Request { target, plan, .. }: &Request) -> Vec<Warning> {
    let loses = plan.is_udp() || plan.has_transactions();
    let unmeasured = [
        (plan.max_loss_percent.is_some() && !loses, "loss"),
        (plan.max_jitter.is_some() && !plan.is_udp(), "jitter"),
    ];
    let unmeasured = unmeasured.into_iter().filter(|(applies, _)| *applies).map(|(_, what)| {
        format!("--max-{what} will fail, since only UDP measures {what}; add --udp")
    });
    let own = plan.from.as_ref().filter(|from| from.is_same_server(target)).map(|from| {
        let host = from.server_name();
        format!(
            "--from {host} tests that host against itself; 'goodput mesh' tests every other pair"
        )
    });
    unmeasured.chain(own).map(warning).collect()
}
