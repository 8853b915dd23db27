//! A file server with goodput pointed at it, and what to expect of a result.

use lab::{Goodput, Host, Lab, Output, Process, file_servers::FileServer};
use model::{Flow, Run, Scheme};
use std::{fs, io::PipeWriter, path::PathBuf, process::Command, thread};

/// An odd size, so that no block, request or share divides it.
pub const FILE_BYTES: u64 = 1_500_001;

/// A server that offers `file` and the practically endless `huge`.
pub struct Rig {
    pub server: FileServer,
    pub goodput: Goodput,
}

impl Rig {
    pub fn new(scheme: Scheme, config: &str) -> Self {
        Self::with_server(FileServer::start(scheme, &Host::local(), config), &Host::local())
    }

    pub fn in_lab(scheme: Scheme, lab: &Lab) -> Self {
        Self::with_server(FileServer::start(scheme, &lab.server, ""), &lab.client)
    }

    pub fn with_server(server: FileServer, client: &Host) -> Self {
        server.add_file("file", FILE_BYTES);
        server.add_sparse_file("huge", 50 << 30);
        Self { server, goodput: lab::goodput!().on(client) }
    }

    pub fn command(&self, url: &str, args: &str) -> Command {
        // The generous timeout is for a loaded machine.
        let timeout = if args.contains("--timeout") { "" } else { "--timeout 40s" };
        let json = if args.contains("--json") { "" } else { "--json" };
        self.server.client(&self.goodput, format!("test {url} {json} {timeout} {args}"))
    }

    pub fn test_url(&self, url: &str, args: &str) -> Output {
        lab::run(&mut self.command(url, args))
    }

    /// Tests a file or folder of the server.
    pub fn test(&self, name: &str, args: &str) -> Output {
        self.test_url(&self.server.url(name), args)
    }

    /// Starts a slow, long test and waits until its data flows.
    pub fn start(&self, name: &str, args: &str) -> Process {
        let args = format!("--json-stream --rate 8M --interval 100ms {args}");
        let process = Process::spawn(&mut self.command(&self.server.url(name), &args));
        process.wait_for_lines("\"event\":\"interval\"", 3);
        process
    }

    /// Runs a line of shell on a terminal, and gives that terminal's keyboard.
    pub fn in_terminal(&self, line: &str) -> (Process, PipeWriter) {
        let mut terminal = lab::command("script -qe /dev/null -c");
        terminal.arg(line).env("SHELL", "/bin/sh").env("TERM", "dumb");
        for (name, value) in self.server.client(&self.goodput, "").get_envs() {
            match value {
                Some(value) => terminal.env(name, value),
                None => terminal.env_remove(name),
            };
        }
        let (keys, keyboard) = std::io::pipe().unwrap();
        (Process::spawn_with_stdin(terminal.env_remove("DISPLAY"), keys), keyboard)
    }

    pub fn local_path(&self, name: &str) -> PathBuf {
        self.goodput.folder().join(name)
    }

    /// Downloads `file` into a local file, which must equal it.
    #[track_caller]
    pub fn download_exactly(&self, name: &str, args: &str) -> Run {
        let path = self.local_path("kept");
        let run = measured(self.test(name, &format!("--output {} {args}", path.display())));
        let original = fs::read(self.server.root().join("file")).unwrap();
        assert!(fs::read(&path).unwrap() == original, "{} differs", run.target);
        fs::remove_file(path).unwrap();
        run
    }
}

/// Runs `check` for all of `schemes` at once. A failure's thread is named after its scheme.
pub fn for_each(schemes: &[Scheme], check: impl Fn(Scheme) + Sync) {
    thread::scope(|scope| {
        for &scheme in schemes {
            let (named, check) = (thread::Builder::new().name(scheme.name().into()), &check);
            named.spawn_scoped(scope, move || check(scheme)).unwrap();
        }
    });
}

/// The `Run` of `--json`, or the last event of `--json-stream`.
#[track_caller]
pub fn run_of(output: &Output) -> Run {
    match output.stdout.contains("\"event\":") {
        true => serde_json::from_value(output.json_lines().pop().unwrap()["data"].take()).unwrap(),
        false => output.parse(),
    }
}

#[track_caller]
pub fn measured(output: Output) -> Run {
    let run = run_of(&output.success());
    assert!(run.is_complete(), "{run:?}");
    run
}

/// The one direction that a run measured.
#[track_caller]
pub fn flow(run: &Run) -> &Flow {
    assert_eq!(run.flows().count(), 1, "{run:?}");
    run.flows().next().unwrap().1
}

#[track_caller]
pub fn bytes(run: &Run) -> u64 {
    flow(run).total.received_bytes.unwrap()
}

/// Expects an error that holds `cause`, and no rate.
#[track_caller]
pub fn failed(output: Output, cause: &str) -> Run {
    let run = run_of(&output.expect_code(1));
    let error = run.error.as_deref().unwrap_or_default();
    assert!(error.to_lowercase().contains(&cause.to_lowercase()), "no '{cause}' in: {error}");
    assert_eq!(run.flows().count(), 0, "a failure has a rate: {run:?}");
    run
}

pub fn warning<'a>(run: &'a Run, code: &str) -> Option<&'a str> {
    run.warnings.iter().find(|warning| warning.code == code).map(|warning| &*warning.message)
}
