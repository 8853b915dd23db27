//! The filled form that would repeat something stored.

use super::{
    fields::offered,
    form::{Checked, Form},
};
use history::{Document, Store, Stored};
use model::{
    Metric, Plan, Role, Target,
    diagnosis::Diagnosis,
    mesh::{Mesh, Pattern},
    series::Design,
    settings,
    units::typed_rate,
    watch::Watch,
};
use std::collections::BTreeMap;

type Options = Vec<(String, String)>;

fn option(name: &str, value: impl ToString) -> (String, String) {
    (name.into(), value.to_string())
}

fn of_plan(plan: &Plan) -> Options {
    settings::of_plan(plan).into_iter().map(|(name, value)| option(name, value)).collect()
}

fn names(label: &Option<String>, tags: &BTreeMap<String, String>) -> Options {
    let tags = tags.iter().map(|(name, value)| option("tag", format!("{name}={value}")));
    label.iter().map(|label| option("label", label)).chain(tags).collect()
}

fn typed<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<String> {
    targets
        .into_iter()
        .map(|target| target.to_string().trim_start_matches("iperf3://").into())
        .collect()
}

fn of_design(design: &Design) -> (&'static str, Options) {
    let as_flag = |(name, value): &(String, String)| {
        if name == "direction" { option(value, "") } else { option(name, value) }
    };
    let mut options = Vec::from_iter(design.settings.iter().map(as_flag));
    options.extend(
        design
            .vary
            .iter()
            .map(|vary| option("vary", format!("{}={}", vary.name, vary.values.join(",")))),
    );
    options.push(option("repeat", design.repeat));
    options.extend(design.until_percent.map(|percent| option("until", format!("{percent}%"))));
    options.extend((design.warmup > 0).then(|| option("warmup", design.warmup)));
    options.extend(
        (design.pause_seconds > 0.0).then(|| option("pause", format!("{}s", design.pause_seconds))),
    );
    options.extend((design.metric != Metric::Rate).then(|| option("metric", design.metric.name())));
    match (design.vary.len(), design.targets.len()) {
        (1.., _) => ("sweep", options),
        (_, 2..) => ("compare", options),
        _ => ("test", options),
    }
}

/// Its first test has the settings that were asked for, but times of its own choice.
fn of_diagnosis(diagnosis: &Diagnosis) -> Options {
    let mut options =
        diagnosis.experiments.first().map(|first| of_plan(&first.run.plan)).unwrap_or_default();
    let found = &diagnosis.conclusion;
    let is_both = found.up_bits_per_second.and(found.down_bits_per_second).is_some();
    options.retain(|(name, _)| {
        name != "time" && name != "timeout" && !(is_both && ["up", "down"].contains(&name.as_str()))
    });
    [options, names(&diagnosis.label, &diagnosis.tags)].concat()
}

fn of_watch(watch: &Watch) -> Options {
    let time = watch.asked_seconds.map(|seconds| option("time", format!("{seconds}s")));
    let budget = watch.budget_bits_per_second.map(|rate| option("budget", typed_rate(rate)));
    time.into_iter().chain(budget).chain(names(&watch.label, &watch.tags)).collect()
}

fn of_mesh(mesh: &Mesh) -> Options {
    let hub = mesh.hub.as_deref().unwrap_or_default();
    let pattern = match mesh.pattern {
        Pattern::Pairs => None,
        Pattern::To => Some(option("to", hub)),
        Pattern::From => Some(option("from", hub)),
        Pattern::AtOnce => Some(option("at-once", "")),
    };
    let metric =
        (mesh.metric != Metric::main(&mesh.plan)).then(|| option("metric", mesh.metric.name()));
    [
        of_plan(&mesh.plan),
        pattern.into_iter().chain(metric).collect(),
        names(&mesh.label, &mesh.tags),
    ]
    .concat()
}

pub fn form(store: &Store, id: &str, line: &clap::Command) -> Checked<Form> {
    let (targets, (command, mut options)) = match store.identify(id)? {
        Stored::Study(id) => {
            let design = store.study_without_runs(&id)?.design;
            (typed(&design.targets), of_design(&design))
        }
        Stored::Run(id) => match store.document(&id)? {
            Document::Run(run) if run.role == Role::Server => {
                return Err("this is a server's record; run the test again from its client".into());
            }
            Document::Run(run) => {
                let options = [of_plan(&run.request().plan), names(&run.label, &run.tags)].concat();
                (typed([&run.target]), ("test", options))
            }
            Document::Diagnosis(found) => {
                (typed([&found.target]), ("diagnose", of_diagnosis(&found)))
            }
            Document::Watch(watch) => (typed(&watch.targets), ("watch", of_watch(&watch))),
            Document::Mesh(mesh) => (mesh.hosts.clone(), ("mesh", of_mesh(&mesh))),
        },
    };
    if let Some((name, _)) =
        options.iter().find(|(name, _)| name == "output" || name == "ssh-option")
    {
        return Err(format!(
            "it was run with --{name}, which the page does not offer; use the command line"
        )
        .into());
    }
    let offers = line.find_subcommand(command).into_iter().flat_map(offered);
    let offers = Vec::from_iter(offers.map(|(name, _)| name));
    options.retain(|(name, _)| offers.contains(&name.as_str()));
    Ok(Form::new(command, targets, options))
}
