//! Running the system's `ssh` as the transport, and putting its failures into words.

mod ssh_errors;

use crate::{Error, connection::Connection, errors, job::Dialer};
use model::{IpVersion, Plan, Target, text::printable};
use os::Socket;
use session::ErrorCode;
use ssh_errors::stderr_tail;
use std::{
    io::{self, Read},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// ssh takes the first value that it is given, so these win over the user's.
const FORCED_OPTIONS: [&str; 7] = [
    "Compression=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
];
/// A shared connection would join the streams into one, and may be compressed.
const NO_MULTIPLEXING: [&str; 2] = ["ControlMaster=no", "ControlPath=none"];
const MAX_STDERR_BYTES: usize = 16 * 1024;
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// As long as sshd itself waits for someone to type.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(120);

struct Helper {
    executable: PathBuf,
    /// ssh runs a proxy command through `$SHELL`, which for a service's account runs nothing.
    replace_shell: bool,
}

static HELPER: OnceLock<Helper> = OnceLock::new();

/// Declares that `executable`, run with the argument `fd-pass`, calls [`pass_socket`] or relays
/// before its `main`. Without it, ssh opens its own connection, to which no socket option applies.
/// `shell` is `$SHELL`.
pub fn allow_socket_passing(executable: PathBuf, shell: &str) {
    if os::fd_pass::SUPPORTED {
        let replace_shell = shell.ends_with("nologin") || shell.ends_with("false");
        HELPER.get_or_init(|| Helper { executable, replace_shell });
    }
}

/// The whole of the helper that ssh runs as its `ProxyCommand`. ssh closes every descriptor but
/// the standard three, so the connection reaches the helper over their shared standard error.
pub fn pass_socket() -> io::Result<()> {
    os::fd_pass::relay()
}

/// ssh replaces `%` tokens in the command and then gives it to a shell.
fn proxy_command(helper: &str) -> String {
    format!("ProxyCommand='{}' fd-pass", helper.replace('\'', r"'\''").replace('%', "%%"))
}

/// What ssh starts at the far end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remote {
    Sftp,
    /// A POSIX shell that reads its commands from the stream, whatever the account's own shell is.
    Shell,
}

/// How to reach a target, by the plan and by the user's SSH configuration.
pub struct Launcher {
    remote: Remote,
    options: Vec<String>,
    host: String,
    /// What `ssh -G` prints: one lower-case key and its value on each line.
    settings: String,
    identity: Option<PathBuf>,
}

impl Launcher {
    pub fn new(target: &Target, plan: &Plan, remote: Remote) -> Result<Self, Error> {
        if let Some(path) = &plan.identity {
            let unreadable = |source| errors::file("read the key", path, source);
            std::fs::File::open(path).map_err(unreadable)?;
        }
        let mut launcher = Self {
            remote,
            options: options(target, plan)?,
            host: target.host.clone(),
            settings: String::new(),
            identity: plan.identity.clone(),
        };
        let mut command = launcher.command(&["-G".into()]);
        let output = command.stdin(Stdio::null()).output().map_err(cannot_run)?;
        if !output.status.success() {
            let words = stderr_tail(&String::from_utf8_lossy(&output.stderr));
            return Err(errors::refused("configure ssh", words));
        }
        launcher.settings = String::from_utf8_lossy(&output.stdout).into_owned();
        Ok(launcher)
    }

    fn command(&self, first: &[String]) -> Command {
        let mut command = Command::new("ssh");
        command.args(first).args(&self.options);
        if let Some(identity) = &self.identity {
            command.args(["-oIdentitiesOnly=yes", "-i"]).arg(identity);
        }
        match self.remote {
            Remote::Sftp => command.args(["-s", "--", &self.host, "sftp"]),
            Remote::Shell => command.args(["--", &self.host, "sh"]),
        };
        command
    }

    fn setting(&self, key: &str) -> Option<&str> {
        let mut lines = self.settings.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value.filter(|value| !["none", "false", "no"].contains(value))
    }

    /// The host that the name stands for.
    pub fn host_name(&self) -> &str {
        self.setting("hostname").unwrap_or(&self.host)
    }

    pub fn is_proxied(&self) -> bool {
        ["proxycommand", "proxyjump", "controlpath"].iter().any(|key| self.setting(key).is_some())
    }

    pub fn takes_our_socket(&self) -> bool {
        self.helper().is_some()
    }

    fn helper(&self) -> Option<&'static str> {
        HELPER.get().filter(|_| !self.is_proxied())?.executable.to_str()
    }

    /// Whether ssh can stop to ask for a passphrase, a second factor or trust in a new host.
    pub fn may_prompt(&self) -> bool {
        use io::IsTerminal;
        self.setting("batchmode").is_none()
            && (io::stdin().is_terminal() || io::stderr().is_terminal())
    }

    /// Opens the connection that ssh would have opened, if ssh can be handed one.
    pub fn connect(&self, dialer: &Dialer) -> Result<Option<Socket>, Error> {
        if !self.takes_our_socket() {
            return Ok(None);
        }
        let configured = |key| self.setting(key).map(String::from);
        let mut dialer = dialer.clone();
        let plan = &mut dialer.plan;
        plan.bind = configured("bindaddress");
        plan.device = plan.device.take().or(configured("bindinterface"));
        plan.ip_version = match self.setting("addressfamily") {
            Some("inet") => Some(IpVersion::Ipv4),
            Some("inet6") => Some(IpVersion::Ipv6),
            _ => None,
        };
        let port = self.setting("port").and_then(|port| port.parse().ok()).unwrap_or(22);
        dialer.socket(self.host_name(), port).map(Some)
    }

    /// Starts ssh, on the connection from [`Self::connect`] if there is one, and gives the stream
    /// to the far end, with a timeout long enough for logging in.
    pub fn launch(&self, tcp: Option<Socket>, dialer: &Dialer) -> Result<(Ssh, Connection), Error> {
        let mut first = Vec::new();
        if let Some(helper) = self.helper().filter(|_| tcp.is_some()) {
            first.extend(["-oProxyUseFdpass=yes".into(), format!("-o{}", proxy_command(helper))]);
            // Else a proxy command turns it off.
            first.extend(
                self.setting("canonicalizehostname")
                    .map(|_| "-oCanonicalizeHostname=always".into()),
            );
        }
        let mut command = self.command(&first);
        if tcp.is_some() {
            command.env(&*os::fd_pass::RELAY_VARIABLE.to_string_lossy(), "1");
        }
        if HELPER.get().is_some_and(|helper| helper.replace_shell) {
            command.env("SHELL", "/bin/sh");
        }
        let attached = os::fd_pass::spawn(command).map_err(cannot_run)?;
        let mut ssh = Ssh {
            child: attached.child,
            stderr: Arc::default(),
            stderr_reader: None,
            banner: None,
        };
        if let Some(tcp) = &tcp {
            ssh.banner = peek_banner(tcp);
            // If this fails ssh has ended, and what it said is the better explanation.
            let _ = os::fd_pass::send(&attached.errors, tcp);
        }
        let stderr = ssh.stderr.clone();
        let stderr_reader =
            thread::Builder::new().spawn(move || read_stderr(attached.errors, &stderr));
        ssh.stderr_reader = Some(stderr_reader.map_err(Error::cannot("start a thread"))?);
        let mut connection = Connection::new(attached.data, dialer.idle_timeout.clone())?;
        connection.set_tcp(tcp.map(Arc::new));
        if self.may_prompt() {
            connection.set_timeout(PROMPT_TIMEOUT.max(dialer.idle_timeout.timeout));
        }
        Ok((ssh, connection))
    }
}

fn options(target: &Target, plan: &Plan) -> Result<Vec<String>, Error> {
    let mut options: Vec<String> = FORCED_OPTIONS.map(String::from).into();
    for option in &plan.ssh_options {
        let same_key = |forced: &&str| {
            let key = |option: &str| option.split('=').next().map(|key| key.trim().to_lowercase());
            key(forced) == key(option) && !forced.eq_ignore_ascii_case(&option.replace(' ', ""))
        };
        if let Some(forced) = FORCED_OPTIONS.into_iter().find(same_key) {
            return Err(Error::unsupported(format!(
                "--ssh-option cannot change {forced}, which the measurement depends on"
            )));
        }
    }
    options.extend(target.port.map(|port| format!("Port={port}")));
    // ssh marks its socket itself, also one that it was handed.
    options.extend(plan.tos.map(|tos| format!("IPQoS={tos}")));
    options.extend(plan.ssh_options.iter().cloned().chain(NO_MULTIPLEXING.map(String::from)));
    options.push(format!("ConnectTimeout={}", plan.timeout.as_secs_f64().ceil().min(86_400.0)));
    let mut words: Vec<_> = options.iter().map(|option| format!("-o{option}")).collect();
    words.extend(target.user.iter().flat_map(|user| ["-l".into(), user.clone()]));
    words.extend(plan.bind.iter().flat_map(|address| ["-b".into(), address.clone()]));
    words.extend(plan.ip_version.map(|v| if v == IpVersion::Ipv4 { "-4" } else { "-6" }.into()));
    Ok(words)
}

fn cannot_run(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::unsupported(format!(
            "sftp:// and --ssh need the program ssh, which is not on the PATH; \
             install OpenSSH's client ({})",
            if cfg!(windows) { "in Settings, Optional features" } else { "openssh-client" }
        )),
        _ => Error::cannot("run ssh")(error),
    }
}

/// The server's name for itself. ssh waits for the same line, so looking costs it no time.
fn peek_banner(tcp: &Socket) -> Option<String> {
    let mut line = [0; 255];
    tcp.set_read_timeout(Some(Duration::from_millis(400))).ok()?;
    let peeked = os::listen::peek(tcp, &mut line);
    tcp.set_read_timeout(None).ok()?;
    let text = String::from_utf8_lossy(&line[..peeked.ok()?]);
    Some(printable(text.strip_prefix("SSH-2.0-")?.split_whitespace().next()?, 80))
}

/// Keeps the end of what ssh writes to its standard error, and never lets it block there.
fn read_stderr(mut errors: Socket, stderr: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = errors.read(&mut buffer) {
        let mut stderr = stderr.lock().unwrap_or_else(PoisonError::into_inner);
        stderr.extend(&buffer[..length]);
        let excess = stderr.len().saturating_sub(MAX_STDERR_BYTES);
        stderr.drain(..excess);
    }
}

/// A running `ssh`, ended when this is dropped.
pub struct Ssh {
    child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_reader: Option<JoinHandle<()>>,
    pub banner: Option<String>,
}

impl Ssh {
    pub fn cpu_time(&self) -> Option<Duration> {
        os::fd_pass::cpu_time(&self.child)
    }

    /// What ssh and the far end wrote to standard error, waiting briefly for the rest if `ending`.
    fn stderr(&self, ending: bool) -> String {
        let deadline = Instant::now() + EXIT_TIMEOUT;
        let reading = || {
            self.stderr_reader.as_ref().is_some_and(|stderr_reader| !stderr_reader.is_finished())
        };
        while ending && reading() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        let stderr = self.stderr.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&stderr).into_owned()
    }

    pub fn stderr_tail(&self) -> String {
        stderr_tail(&self.stderr(true))
    }

    /// Improves on an error from the stream to ssh with what ssh has to say about it.
    pub fn explain(&self, error: Error) -> Error {
        let stderr = self.stderr(error.code() == ErrorCode::Lost);
        ssh_errors::explain(error, &stderr)
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        os::fd_pass::end(&mut self.child);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_helpers_path_survives_ssh_and_the_shell() {
        assert_eq!(proxy_command("/a b/it's 5%"), r"ProxyCommand='/a b/it'\''s 5%%' fd-pass");
    }
}
