//! `goodput history show`: one stored run, diagnosis, watch or mesh.

use super::format::{labelled, local_time, sanitized, tags_text};
use crate::output::{self, Table};
use history::NetworkPath;
use model::{
    Interval, Role, Run,
    diagnosis::Diagnosis,
    mesh::Mesh,
    units::{format_count, format_size, format_time},
    watch::Watch,
};

pub fn text(run: &Run) -> String {
    let end = |role| {
        let end = run.end(role)?;
        let parts = [end.program.clone(), end.address.map(|address| address.ip().to_string())];
        parts.into_iter().flatten().reduce(|program, address| format!("{program} at {address}"))
    };
    let direction = run.flows().next().map_or(run.plan.direction.each()[0], |(way, _)| way);
    let facts = [
        ("Target", Some(run.target.to_string())),
        ("From", run.relay()),
        ("Settings", Some(settings(run))),
        ("Label", run.label.clone()),
        ("Tags", tags_text(&run.tags)),
        ("Path", Some(NetworkPath::of(run, direction).to_string())),
        ("Client", end(Role::Client)),
        ("Server", end(Role::Server)),
        ("Imported from", run.imported_from.clone()),
        ("Failed", run.error.clone()),
    ];
    let warnings = run.warnings.iter().map(|warning| ("Warning", Some(warning.message.clone())));
    let by = if run.role == Role::Server { ", as the server saw it" } else { "" };
    let facts = labelled(facts.into_iter().chain(warnings));
    let mut blocks = vec![format!("Run {} at {}{by}\n{facts}", run.id, local_time(run.time))];
    blocks.extend(
        run.transactions.as_ref().and_then(|all| intervals("of the transactions", &all.intervals)),
    );
    blocks.extend(run.flows().filter_map(|(way, flow)| intervals(way.name(), &flow.intervals)));
    blocks.push(output::summary(run).lines().map(sanitized).collect::<Vec<_>>().join("\n"));
    blocks.join("\n\n").trim_end().to_owned()
}

pub fn diagnosis_text(diagnosis: &Diagnosis) -> String {
    let Diagnosis { id, time, .. } = diagnosis;
    let facts = [
        ("Target", Some(diagnosis.target.to_string())),
        ("Label", diagnosis.label.clone()),
        ("Tags", tags_text(&diagnosis.tags)),
        ("Failed", diagnosis.error.clone()),
    ];
    let (facts, findings) = (labelled(facts), output::diagnosis::describe(diagnosis));
    format!("Diagnosis {id} at {}\n{facts}\n\n{findings}", local_time(*time))
}

pub fn watch_text(watch: &Watch) -> String {
    let facts = [("Label", watch.label.clone()), ("Tags", tags_text(&watch.tags))];
    let warnings = watch.warnings.iter().map(|warning| ("Warning", Some(warning.message.clone())));
    let mut lines = vec![format!("Watch {} from {}", watch.id, local_time(watch.time))];
    lines.extend(labelled(facts.into_iter().chain(warnings)).lines().map(String::from));
    lines.extend(watch.events.iter().map(output::watch::event_words));
    lines.extend(output::watch::summary(watch).lines().map(String::from));
    lines.iter().map(|line| sanitized(line)).collect::<Vec<_>>().join("\n")
}

pub fn mesh_text(mesh: &Mesh) -> String {
    let facts = [("Label", mesh.label.clone()), ("Tags", tags_text(&mesh.tags))];
    let warnings = mesh.warnings.iter().map(|warning| ("Warning", Some(warning.message.clone())));
    let head = format!(
        "Mesh {} at {}\n{}",
        mesh.id,
        local_time(mesh.time),
        labelled(facts.into_iter().chain(warnings))
    );
    format!("{}\n\n{}", head.trim_end(), output::mesh::mesh_text(mesh))
}

pub fn settings(run: &Run) -> String {
    let mut settings = model::settings::of_plan(&run.plan);
    // A file has no time, which is not the same as a time of 0.
    settings.retain(|(name, value)| {
        run.target.scheme.is_peer() || (*name, value.as_str()) != ("time", "0")
    });
    model::settings::flags(&settings)
}

/// `None` if there are too few to say more than the total does.
fn intervals(name: &str, all: &[Interval]) -> Option<String> {
    let mut table = Table::new(format!("Intervals {name}"));
    let each = || all.iter();
    table.number_column("Seconds", each().map(|i| Some(format!("{:.1}-{:.1}", i.start, i.end))));
    table.number_column("Rate", each().map(|i| Some(output::live::interval_rate(i))));
    table.number_column("Transferred", each().map(|i| Some(format_size(i.bytes))));
    table.number_column("Retransmits", each().map(|i| Some(format_count(i.tcp?.retransmits))));
    table.number_column("Round trip", each().map(output::live::round_trip));
    table.number_column("Lost", each().map(|i| i.udp?.lost.map(format_count)));
    table.number_column("Jitter", each().map(|i| i.udp?.jitter_seconds.map(format_time)));
    (table.rows() > 1).then(|| table.text().trim_end().to_owned())
}
