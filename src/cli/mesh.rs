//! `goodput mesh`.

use super::{
    Exit, Failure, Outcome, OutputArgs, interrupt,
    path_args::PathArgs,
    progress::finish,
    storage::{self, HISTORY},
    terminal::read_password,
    token_from_environment,
};
use crate::output::{
    self,
    mesh::{Comparison, ProgressView, mesh_text},
};
use model::{
    Metric, Target,
    mesh::{Mesh, Pattern},
    settings::Flags,
    text::decode,
};
use runner::{mesh, storage::has_failed_to_save};
use std::{
    io::Read,
    path::{Path, PathBuf},
};

const EXAMPLES: &str = "\
Examples:
  goodput mesh a b c d --ssh --time 2       Every pair, with goodput or iperf3 on each host
  goodput mesh --hosts rack.txt --min-rate 9G   For acceptance: exit 3 if a pair is slower
  goodput mesh --hosts rack.txt --to nas    All send to one: the total and each one's share
  goodput mesh --hosts rack.txt --rr        Round trips in place of rates
  goodput report last -o mesh.html          The heat map

Without --ssh, each host runs 'goodput serve --allow-target PREFIX', with the same GOODPUT_TOKEN
there and here.";

/// Far more than 256 hosts and their comments take.
const MAX_LIST_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct MeshFlags;

impl Flags for MeshFlags {
    const COMMAND: &str = "mesh";
    #[rustfmt::skip]
    const OWN: &[(&str, Option<&str>)] = &[
        ("from", Some("This host sends to all the others together")),
        ("ssh", Some("Log in to each host, and use the goodput or iperf3 that is installed there")),
        ("time", Some("Length of each test [default: 10s]")),
        ("timeout", Some("Give up on a host after this long [default: 10s]")),
        ("identity", Some("SSH private key, for --ssh")),
        ("min-rate", Some("Exit with 3 if a pair is slower than this")),
        ("duplex", Some("Load each pair both ways at once")),
        ("udp", None), ("mptcp", None), ("sctp", None), ("streams", None), ("bytes", None),
        ("blocks", None), ("rate", None), ("omit", None), ("rr", None), ("crr", None),
        ("request", None), ("response", None), ("per-second", None), ("load", None),
        ("length", None), ("mss", None), ("no-delay", None), ("fq-rate", None),
        ("dont-fragment", None), ("copy", None), ("ssh-option", None), ("max-loss", None),
        ("max-latency", None), ("max-jitter", None), ("label", None), ("tag", None),
    ];
    const INSTEAD: &[(&str, &str)] = &[
        ("up", "--to or --from; else each pair runs both ways"),
        ("down", "--to or --from; else each pair runs both ways"),
    ];
    const NOT_SHARED: &[&str] = &["up", "down", "data-port", "bind", "device", "affinity", "retry"];
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct MeshArgs {
    /// HOST or HOST:PORT, and with --ssh also USER@HOST; from 2 to 256
    #[arg(value_name = "HOST", required_unless_present_any = ["list", "resume"])]
    hosts: Vec<String>,
    /// Take hosts from this file: one to a line, and comments after #; - is standard input
    #[arg(long = "hosts", value_name = "FILE")]
    list: Option<PathBuf>,
    /// All the others send to this host together
    #[arg(long, value_name = "HOST", conflicts_with_all = ["from", "at_once"], help_heading = "What to measure")]
    to: Option<String>,
    /// Each host sends to one and receives from one, all together
    #[arg(long, conflicts_with = "from", help_heading = "What to measure")]
    at_once: bool,
    /// The most tests that run alone, to check pairs that look bad [default: 100, or 4 for each host]
    #[arg(long, value_name = "N")]
    rechecks: Option<u32>,
    /// Go on with an interrupted mesh, and try its failed pairs again: its id, or 'last'
    #[arg(long, value_name = "ID", conflicts_with_all = ["hosts", "list", "to", "at_once"])]
    resume: Option<String>,
    /// Say what has changed since this mesh: its id, or 'last'
    #[arg(long, value_name = "ID", help_heading = "The result")]
    compare: Option<String>,
    /// What the matrix shows: rate, latency, loss, retransmits or transactions
    #[arg(long, help_heading = "The result")]
    metric: Option<Metric>,
    #[command(flatten)]
    unit: super::UnitFlag,
    #[command(flatten)]
    plan: PathArgs<MeshFlags>,
    #[command(flatten)]
    output: OutputArgs,
}

fn read_list(file: &Path) -> Result<Vec<String>, Failure> {
    let (name, mut bytes) = (file.display(), Vec::new());
    let read = os::process::open_input(if file == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        file
    })
    .and_then(|file| file.take(MAX_LIST_BYTES + 1).read_to_end(&mut bytes));
    match read
        .map_err(|error| Failure::failed(format!("cannot read {name}: {}", os::describe(&error))))?
        as u64
    {
        ..=MAX_LIST_BYTES => mesh::read_list(&decode(&bytes))
            .map_err(|error| Failure::usage(format!("{name}, {error}"))),
        _ => Err(Failure::usage(format!("{name} is over 1 MiB, and so no list of hosts"))),
    }
}

/// A stored mesh, fit to be run from here.
pub fn stored(id: &str) -> Result<Mesh, Failure> {
    let store = HISTORY.open()?;
    let mut mesh = mesh::concluded(store.named_mesh(id)?);
    if store.was_imported(&mesh.id)? {
        super::history::make_safe(&mut mesh.plan, &mesh.id)?;
    }
    Ok(mesh)
}

impl MeshArgs {
    /// What the flags ask for, without its token or password.
    pub fn mesh(&self) -> Result<Mesh, Failure> {
        self.plan.check()?;
        let mut mesh = match (&self.resume, self.plan.settings.iter().next()) {
            (Some(_), Some((name, _))) => {
                return Err(Failure::usage(format!(
                    "a resumed mesh keeps its settings; leave out --{name}"
                )));
            }
            (Some(id), None) => mesh::resumed(stored(id)?),
            (None, _) => {
                let listed = self.list.as_deref().map(read_list).transpose()?.unwrap_or_default();
                let from =
                    self.plan.settings.iter().find(|(name, _)| *name == "from").map(|from| from.1);
                let (pattern, hub) = match (self.to.as_deref(), from) {
                    (Some(hub), _) => (Pattern::To, Some(hub)),
                    (_, Some(hub)) => (Pattern::From, Some(hub)),
                    _ => (if self.at_once { Pattern::AtOnce } else { Pattern::Pairs }, None),
                };
                let request = self.plan.request(Target::default(), &["from"])?;
                mesh::design(
                    [&self.hosts[..], &listed].concat(),
                    pattern,
                    hub,
                    request,
                    self.metric,
                )
            }
        }
        .map_err(Failure::usage)?;
        mesh.max_rechecks = self.rechecks.unwrap_or(mesh.max_rechecks);
        mesh.metric = self
            .metric
            .filter(|metric| metric.missing_from(&mesh.plan).is_none())
            .unwrap_or(mesh.metric);
        Ok(mesh)
    }

    pub fn run(self) -> Outcome {
        let earlier = self.compare.as_deref().map(stored).transpose()?;
        run_mesh(self.mesh()?, earlier, &self.output)
    }
}

fn add_token(mesh: &mut Mesh) -> Result<(), Failure> {
    mesh.plan.token = token_from_environment();
    match mesh.plan.token.is_some() || mesh.plan.ssh.is_some() {
        true => Ok(()),
        false => Err(Failure::usage(
            "set GOODPUT_TOKEN to the token of the hosts' 'goodput serve --allow-target PREFIX', or \
             add --ssh",
        )),
    }
}

/// Runs a mesh, showing progress, and saves and prints the result.
pub fn run_mesh(mut mesh: Mesh, earlier: Option<Mesh>, output: &OutputArgs) -> Outcome {
    add_token(&mut mesh)?;
    let doubts = mesh.warnings.clone();
    output::warn_all(&doubts);
    mesh.plan.password = mesh.plan.username.as_deref().map(read_password).transpose()?;
    let (cancel, recorder) = (interrupt(), storage::recorder(!output.no_save));
    let mut view = (!output.json_stream).then(|| ProgressView::new(&mesh));
    let mesh = mesh::run(mesh, recorder, &cancel, &mut |event| {
        match &mut view {
            Some(view) => view.show(event),
            None => output::say(output::json_line(event)),
        }
        if output::has_failed() {
            cancel.cancel();
        }
    });
    drop(view);
    let text = output.is_text().then(|| output::hints_once(&mesh_text(&mesh)));
    let warnings =
        Vec::from_iter(mesh.warnings.iter().filter(|warning| !doubts.contains(warning)).cloned());
    let outcome = finish(&mesh, text, &warnings, mesh.error.as_deref(), output);
    match earlier
        .filter(|_| mesh.has_figures())
        .map(|earlier| Comparison::of(&earlier, &mesh).text())
    {
        Some(text) if output.is_text() => output::say(format_args!("\n{text}")),
        Some(text) => output::note(text),
        None => {}
    }
    let (id, is_saved) = (&mesh.id, recorder.is_enabled() && !has_failed_to_save(&mesh.warnings));
    match (mesh.cut_short, is_saved) {
        (true, true) => {
            return Err(Failure::failed(format!(
                "interrupted; go on with: goodput mesh --resume {id}"
            )));
        }
        (true, false) => return Err(Failure::failed("interrupted")),
        (false, true) if mesh.has_figures() => {
            output::note(format_args!(
                "Saved as {id}. For the heat map: goodput report {id} -o mesh.html"
            ));
        }
        _ => {}
    }
    outcome.map(|_| if mesh.checks_passed() { Exit::Measured } else { Exit::CheckFailed })
}
