//! Turns a study's design into one checked request for each cell, before anything is measured.

use model::{
    Capability, Request, Target,
    series::{Cell, Design},
    settings::Settings,
    units::format_count,
};
use std::collections::BTreeMap;

pub const MAX_RUNS: u32 = 10_000;
const MAX_CELLS: usize = 1_000;

const DIRECTION_SETTINGS: [&str; 5] = ["up", "down", "both", "duplex", "direction"];

/// The settings that are only for logging in, and what a target needs to take them. They alone may
/// differ between targets: what shapes the traffic must hold for all, or a comparison is unfair.
fn capability_of_login_setting(setting: &str) -> Option<Capability> {
    match setting {
        "identity" | "ssh-option" => Some(Capability::Ssh),
        "ca-file" => Some(Capability::Tls),
        "username" | "server-key" | "pkcs1-padding" | "exclusive" => {
            Some(Capability::Iperf3Session)
        }
        _ => None,
    }
}

pub fn is_login_setting(setting: &str) -> bool {
    capability_of_login_setting(setting).is_some()
}

fn applies_to(setting: &str, target: &Target) -> bool {
    capability_of_login_setting(setting).is_none_or(|needed| target.scheme.can(needed))
}

fn check_size(design: &Design) -> Result<(), String> {
    let counts = design.vary.iter().map(|vary| vary.values.len());
    let cells = counts.fold(design.targets.len(), usize::saturating_mul);
    let runs = (cells as u64).saturating_mul(u64::from(design.repeat) + u64::from(design.warmup));
    if cells == 0 {
        Err("a study needs a target".into())
    } else if cells > MAX_CELLS || runs > MAX_RUNS.into() {
        Err(format!(
            "this study has {} combinations and {} runs, and the limits are {} and {}; vary or \
             repeat less",
            format_count(cells as u64),
            format_count(runs),
            format_count(MAX_CELLS as u64),
            format_count(MAX_RUNS.into()),
        ))
    } else {
        Ok(())
    }
}

fn check_varied_once(design: &Design) -> Result<(), String> {
    for (index, vary) in design.vary.iter().enumerate() {
        let name = vary.name.as_str();
        if design.vary[..index].iter().any(|earlier| earlier.name == name) {
            return Err(format!("{name} is varied twice; give all its values in one --vary"));
        }
        let fixes = |given: &str| {
            given == name || name == "direction" && DIRECTION_SETTINGS.contains(&given)
        };
        if let Some((given, _)) = design.settings.iter().find(|(given, _)| fixes(given)) {
            return Err(format!("--{given} and --vary {name} cannot be used together; choose one"));
        }
    }
    Ok(())
}

/// Every combination of the varied values, the last setting changing fastest.
fn combinations(design: &Design) -> Vec<BTreeMap<String, String>> {
    design.vary.iter().fold(vec![BTreeMap::new()], |so_far, vary| {
        let crossed = so_far.iter().flat_map(|earlier| {
            vary.values.iter().map(|value| {
                let mut varied = earlier.clone();
                varied.insert(vary.name.clone(), value.clone());
                varied
            })
        });
        crossed.collect()
    })
}

fn request(design: &Design, cell: &Cell) -> Result<Request, Box<dyn std::error::Error>> {
    let mut settings = Settings::default();
    for (name, value) in design.settings.iter().map(|(n, v)| (n, v)).chain(&cell.varied) {
        // One that concerns no target stays in, to be refused by name.
        if applies_to(name, &cell.target) || !design.targets.iter().any(|t| applies_to(name, t)) {
            settings.set(name, value)?;
        }
    }
    if !DIRECTION_SETTINGS.iter().any(|name| settings.has(name)) {
        // A file and a test server have opposite defaults, which could not be compared.
        let first = Settings::default().request(design.targets[0].clone())?;
        settings.set("direction", first.plan.direction.name())?;
    }
    let request = settings.request(cell.target.clone())?;
    if let Some(advice) = design.metric.missing_from(&request.plan) {
        return Err(format!("these tests do not measure {}; {advice}", design.metric.name()).into());
    }
    let endless = request.plan.time.is_none() && request.plan.amount_bytes().is_none();
    match endless && request.target.scheme.is_peer() {
        true => Err("--time 0 never ends, so it cannot be repeated; give a time or --bytes".into()),
        false => Ok(request),
    }
}

/// The empty cells of `design`, each with the request that measures it.
pub fn of(design: &Design) -> Result<Vec<(Cell, Request)>, String> {
    check_size(design)?;
    check_varied_once(design)?;
    let mut cells = Vec::new();
    for varied in combinations(design) {
        for target in &design.targets {
            let cell = Cell::new(target.clone(), varied.clone());
            let request = request(design, &cell).map_err(|error| {
                let values = varied.iter().map(|(name, value)| format!("{name}={value}"));
                let target = (design.targets.len() > 1).then(|| target.to_string());
                match target.into_iter().chain(values).collect::<Vec<_>>().join(", ") {
                    place if place.is_empty() => error.to_string(),
                    place => format!("{place}: {error}"),
                }
            })?;
            cells.push((cell, request));
        }
    }
    Ok(cells)
}
