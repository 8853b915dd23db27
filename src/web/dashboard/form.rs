//! The way from a filled form to a job. It goes through the command line's own parser, so the
//! line that the page shows is the one that runs.

use super::{
    fields::{offered, takes_targets},
    job::Job,
    server_job::ServerJob,
};
use analysis::{capacity, diagnosis::DiagnosisSpec};
use clap::ArgMatches;
use model::{Request, Secret, Target, mesh::Mesh, series::Design, text::printable};
use runner::{storage::Recorder, study::Study, watch};
use serde::{Deserialize, Serialize};
use std::error::Error;

pub type Checked<T> = Result<T, Box<dyn Error>>;

const TAKE_TARGETS: [&str; 4] = ["app", "via", "from", "to"];
const NEEDS_PASSWORD: &str = "needs the password";
const NEEDS_TOKEN: &str = "give the token";

/// Why a form cannot run.
pub struct Refusal {
    pub message: String,
    /// An option's name, or "targets", "password" or "token".
    pub field: Option<String>,
}

/// The command line's own parser.
#[derive(Clone, Copy)]
pub struct CommandLine {
    /// Has a subcommand for each kind of job.
    pub command: fn() -> clap::Command,
    pub read: fn(&ArgMatches) -> Checked<Parsed>,
    /// The request that repeats a stored run.
    pub rerun: fn(&str) -> Checked<Request>,
}

/// What a line asks for, still without its secrets.
pub enum Parsed {
    Test(Box<Request>),
    Diagnose(Box<DiagnosisSpec>),
    Study(Design),
    Capacity(Box<Request>, capacity::Options),
    Watch(Vec<Request>, watch::Options),
    Mesh(Box<Mesh>),
    Serve(ServerJob),
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    command: String,
    targets: Vec<String>,
    /// Flags without their dashes, each with its value, which is empty for a switch.
    options: Vec<(String, String)>,
    /// For `rerun`: a stored run.
    id: Option<String>,
    #[serde(skip_serializing)]
    password: Option<String>,
    #[serde(skip_serializing)]
    token: Option<String>,
}

/// What may be shown of a job: it holds no secret.
#[derive(Serialize)]
pub struct Description {
    line: String,
    #[serde(flatten)]
    form: Form,
}

impl Form {
    pub fn new(command: &str, targets: Vec<String>, options: Vec<(String, String)>) -> Self {
        Self { command: command.into(), targets, options, ..Self::default() }
    }

    pub fn check(
        mut self,
        parser: CommandLine,
        recorder: Recorder,
    ) -> Result<(Description, Job), Refusal> {
        match self
            .job(parser, recorder)
            .and_then(|job| Ok((self.line_without_secrets(parser)?, job)))
        {
            Ok((line, job)) => Ok((Description { line, form: self }, job)),
            Err(cause) => {
                let message = cause.to_string();
                Err(Refusal { field: self.field_of(parser, &message), message })
            }
        }
    }

    /// The parser's messages name the flag at fault, and otherwise they are about a target.
    fn field_of(&self, parser: CommandLine, message: &str) -> Option<String> {
        let line = (parser.command)();
        let command = line.find_subcommand(&self.command)?;
        let secrets = [(NEEDS_PASSWORD, "password"), (NEEDS_TOKEN, "token")];
        let secret =
            secrets.into_iter().find(|(words, _)| message.contains(words)).map(|found| found.1);
        let flags = message
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .filter_map(|word| word.strip_prefix("--"));
        let mut named = flags.filter(|flag| offered(command).any(|(name, _)| name == *flag));
        let given = named.clone().find(|flag| self.options.iter().any(|(name, _)| name == flag));
        secret
            .or(given)
            .or(named.next())
            .or(takes_targets(command).map(|_| "targets"))
            .map(String::from)
    }

    fn line_without_secrets(&mut self, parser: CommandLine) -> Checked<String> {
        let values = self.options.iter_mut().filter(|(name, _)| TAKE_TARGETS.contains(&&**name));
        for text in self.targets.iter_mut().chain(values.map(|(_, value)| value)) {
            let target: Target = text.parse()?;
            if target.password.is_some() || target.query.is_some() || text.contains('#') {
                *text = target.to_string();
            }
        }
        Ok(self.words(parser)?.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "))
    }

    fn words(&self, parser: CommandLine) -> Checked<Vec<String>> {
        if let ("rerun", Some(id)) = (self.command.as_str(), &self.id) {
            return Ok(["goodput", "history", "rerun", id].map(String::from).into());
        }
        let line = (parser.command)();
        let command = line.find_subcommand(&self.command).ok_or_else(|| {
            let names = Vec::from_iter(line.get_subcommands().map(clap::Command::get_name));
            format!("the command must be {}, or rerun with an id", names.join(", "))
        })?;
        let is_resumed = self.options.iter().any(|(name, _)| name == "resume");
        match (takes_targets(command), self.targets.len()) {
            (None, 1..) => return Err("a server takes no target".into()),
            (_, 0 | 1) if self.command == "compare" => {
                return Err("give two or more targets, with spaces between".into());
            }
            (Some(true), 0) if !is_resumed => {
                return Err("give the targets, with spaces between".into());
            }
            (Some(false), 0 | 2..) => return Err("give one target: a host, or a URL".into()),
            _ => {}
        }
        let mut words = vec!["goodput".into(), self.command.clone()];
        for target in &self.targets {
            // Before clap can take it for a flag, or repeat a password in it.
            target.parse::<Target>()?;
            words.push(target.trim().into());
        }
        for (name, value) in &self.options {
            let (_, arg) = offered(command).find(|(known, _)| known == name).ok_or_else(|| {
                format!("the page offers no --{} for {}", printable(name, 40), self.command)
            })?;
            if (!arg.get_action().takes_values() || arg.is_require_equals_set()) && value.is_empty()
            {
                words.push(format!("--{name}"));
            } else if !arg.get_action().takes_values() {
                return Err(format!("--{name} takes no value").into());
            } else if arg.is_require_equals_set() || value.starts_with('-') {
                words.push(format!("--{name}={value}"));
            } else {
                words.extend([format!("--{name}"), value.clone()]);
            }
        }
        Ok(words)
    }

    fn job(&self, parser: CommandLine, recorder: Recorder) -> Checked<Job> {
        let words = self.words(parser)?;
        if let ("rerun", Some(id)) = (self.command.as_str(), &self.id) {
            return self.test((parser.rerun)(id)?);
        }
        let matches = (parser.command)().try_get_matches_from(words);
        match (parser.read)(&matches.map_err(|error| first_paragraph(&error))?)? {
            Parsed::Test(request) => self.test(*request),
            Parsed::Diagnose(mut spec) => {
                self.add_secrets(&mut spec.request)?;
                spec.app.iter_mut().try_for_each(|app| self.add_secrets(app))?;
                spec.token = self.token.as_deref().map(Secret::new);
                Ok(Job::Diagnose(spec))
            }
            Parsed::Study(design) => self.study(design, recorder),
            Parsed::Capacity(mut request, options) => {
                self.add_secrets(&mut request)?;
                Ok(Job::Capacity(request, options))
            }
            Parsed::Watch(mut requests, options) => {
                requests.iter_mut().try_for_each(|request| self.add_secrets(request))?;
                Ok(Job::Watch(requests, options))
            }
            Parsed::Mesh(mesh) => self.mesh(mesh),
            Parsed::Serve(flags) => Ok(Job::Serve(flags)),
        }
    }

    fn test(&self, mut request: Request) -> Checked<Job> {
        self.add_secrets(&mut request)?;
        Ok(Job::Test(Box::new(request)))
    }

    fn study(&self, design: Design, recorder: Recorder) -> Checked<Job> {
        let mut study = Study::new(session::new_id(), design, recorder)?;
        study.requests_mut().try_for_each(|request| self.add_secrets(request))?;
        Ok(Job::Study(Box::new(study)))
    }

    fn mesh(&self, mut mesh: Box<Mesh>) -> Checked<Job> {
        let mut request = mesh.request();
        self.add_secrets(&mut request)?;
        (mesh.plan.password, mesh.plan.token) =
            (request.plan.password, self.token.as_deref().map(Secret::new));
        if mesh.plan.token.is_none() && mesh.plan.ssh.is_none() {
            return Err(format!(
                "{NEEDS_TOKEN} of the hosts' 'goodput serve --allow-target PREFIX', or tick SSH"
            )
            .into());
        }
        Ok(Job::Mesh(mesh))
    }

    /// Gives a request its secrets. They come from the form alone: the environment's would go
    /// to any host that a page names.
    fn add_secrets(&self, request: &mut Request) -> Checked<()> {
        let plan = &mut request.plan;
        // A stored run or a varied setting can bring what no field offers.
        if plan.input.is_some() || plan.output.is_some() || !plan.ssh_options.is_empty() {
            return Err("the page runs no test with a local data file or an --ssh-option; use \
                        the command line"
                .into());
        }
        if plan.username.is_some() {
            let password =
                self.password.as_deref().ok_or(format!("--username {NEEDS_PASSWORD}"))?;
            plan.password = Some(Secret::new(password));
        }
        if plan.from.is_some() {
            plan.token = self.token.as_deref().map(Secret::new);
        }
        #[cfg(feature = "agentless")]
        if let Some(user) = transfer::user_without_password(&request.target) {
            let missing = format!("the URL's user {NEEDS_PASSWORD}");
            let password = Secret::new(self.password.as_deref().ok_or(missing)?);
            request.credentials = Some(model::Credentials { user: user.into(), password });
        }
        Ok(())
    }
}

/// In the form of the settings' own errors, where it is about one value.
pub fn first_paragraph(error: &clap::Error) -> String {
    use clap::error::{ContextKind, ErrorKind};
    let context =
        |kind| error.get(kind).map(|text| printable(&text.to_string(), 200)).unwrap_or_default();
    let (argument, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let flag = argument.split(' ').next().unwrap_or_default();
    match (error.kind(), error.source()) {
        (ErrorKind::MissingRequiredArgument, _) => {
            return format!("{flag}: this must be filled in");
        }
        (ErrorKind::ValueValidation, Some(cause)) if cause.is::<std::num::ParseIntError>() => {
            return format!("{flag}: '{value}' is not a whole number that fits here");
        }
        (ErrorKind::ValueValidation, Some(cause)) => {
            return format!("{flag}: {}", printable(&cause.to_string(), 600));
        }
        _ => {}
    }
    let text = error.to_string();
    let lines: Vec<_> = text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    printable(lines.join(" ").trim_start_matches("error: "), 600)
}

/// As a POSIX shell reads it.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@%+,=".contains(c);
    match !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
