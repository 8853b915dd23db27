//! The form's fields, and the way from a filled form to a job. Both go through the command
//! line's own parser, so the line that the page shows is the one that runs.

use super::{job::Job, server_job::ServerJob};
use analysis::diagnosis::DiagnosisSpec;
use clap::{Arg, ArgAction, ArgMatches};
use model::{Request, Secret, Target, series::Design, settings::SETTINGS, text::printable};
use runner::{storage::Recorder, study::Study};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::error::Error;

pub type Checked<T> = Result<T, Box<dyn Error>>;

/// Flags for a terminal's output, and two that would let a page write files or run programs.
const HIDDEN_FLAGS: [&str; 7] =
    ["json", "json-stream", "no-save", "resume", "unit", "output", "ssh-option"];
const TAKE_TARGETS: [&str; 3] = ["app", "via", "from"];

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
    Serve(ServerJob),
}

fn offered(command: &clap::Command) -> impl Iterator<Item = (&str, &Arg)> {
    let flags = command.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)));
    flags.filter(|(name, arg)| !arg.is_hide_set() && !HIDDEN_FLAGS.contains(name))
}

/// The fields of each command.
pub fn fields(parser: CommandLine) -> Value {
    let field = |(name, arg): (&str, &Arg)| {
        let setting = SETTINGS.iter().find(|setting| setting.name == name);
        let appends = matches!(arg.get_action(), ArgAction::Append);
        let value = arg.get_value_names().filter(|_| arg.get_action().takes_values());
        json!({
            "name": name,
            "value": value.and_then(|names| names.first()).map(ToString::to_string),
            "repeats": setting.map_or(appends, |setting| setting.repeats),
            "heading": arg.get_help_heading(),
            "help": arg.get_help().map(ToString::to_string),
        })
    };
    let line = (parser.command)();
    let commands = line.get_subcommands();
    commands.map(|each| (each.get_name(), offered(each).map(field).collect::<Value>())).collect()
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
    pub fn check(mut self, parser: CommandLine, recorder: Recorder) -> Checked<(Description, Job)> {
        let job = self.job(parser, recorder)?;
        let values = self.options.iter_mut().filter(|(name, _)| TAKE_TARGETS.contains(&&**name));
        for text in self.targets.iter_mut().chain(values.map(|(_, value)| value)) {
            let target: Target = text.parse()?;
            if target.password.is_some() || target.query.is_some() || text.contains('#') {
                *text = target.to_string();
            }
        }
        let line =
            self.words(parser)?.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        Ok((Description { line, form: self }, job))
    }

    fn words(&self, parser: CommandLine) -> Checked<Vec<String>> {
        if let ("rerun", Some(id)) = (self.command.as_str(), &self.id) {
            return Ok(["goodput", "history", "rerun", id].map(String::from).into());
        }
        let line = (parser.command)();
        let command = (line.find_subcommand(&self.command)).ok_or(
            "the command must be test, diagnose, sweep, compare, serve, or rerun with an id",
        )?;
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
            if !arg.get_action().takes_values() && value.is_empty() {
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
        match (self.command.as_str(), &self.id, self.targets.len()) {
            ("rerun", Some(id), _) => return self.test((parser.rerun)(id)?),
            ("serve", _, 0) | ("test" | "diagnose", _, 1) | ("sweep", _, 1..) => {}
            ("compare", _, 2..) => {}
            ("serve", ..) => return Err("a server takes no target".into()),
            ("compare", ..) => return Err("give two or more targets, with spaces between".into()),
            _ => return Err("give one target: a host, or a URL".into()),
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
            let password = self
                .password
                .as_deref()
                .ok_or("--username needs the password, under More settings")?;
            plan.password = Some(Secret::new(password));
        }
        if plan.from.is_some() {
            plan.token = self.token.as_deref().map(Secret::new);
        }
        #[cfg(feature = "agentless")]
        if let Some(user) = transfer::user_without_password(&request.target) {
            let missing = "the URL's user needs the password, under More settings";
            let password = Secret::new(self.password.as_deref().ok_or(missing)?);
            request.credentials = Some(model::Credentials { user: user.into(), password });
        }
        Ok(())
    }
}

pub fn first_paragraph(error: &clap::Error) -> String {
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
