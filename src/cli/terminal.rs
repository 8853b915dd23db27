//! What a command takes from the person running it: Ctrl-C and passwords.

use super::Failure;
use engine::Cancel;
use model::{Request, Secret};
use std::{
    io::{IsTerminal, Read},
    sync::OnceLock,
};

/// With it, a byte on standard input or its end acts as Ctrl-C. A program that starts goodput can
/// so stop it on any system, and leaves nothing running if it dies itself.
const STOP_ON_INPUT: &str = "GOODPUT_STOP_ON_INPUT";

/// Set by Ctrl-C or SIGTERM, so that a test ends with what it has. A second one ends the process.
pub fn interrupt() -> Cancel {
    static CANCEL: OnceLock<Cancel> = OnceLock::new();
    let install = || {
        let cancel = Cancel::new();
        let (seen, mut first) = (cancel.clone(), None);
        // Without a handler a signal still ends the process, only without a result.
        let _ = os::process::on_interrupt(move || {
            // `timeout` and shells may deliver one signal twice, to the process and to its group.
            if first.get_or_insert_with(std::time::Instant::now).elapsed() > Cancel::CHECK_EVERY {
                std::process::exit(super::Exit::Failed as i32);
            }
            seen.cancel();
        });
        if std::env::var_os(STOP_ON_INPUT).is_some_and(|value| value == "1") {
            let seen = cancel.clone();
            std::thread::spawn(move || {
                let _ = std::io::stdin().read_exact(&mut [0]);
                seen.cancel();
            });
        }
        cancel
    };
    CANCEL.get_or_init(install).clone()
}

/// Like [`interrupt`], but a second signal does no more than the first.
pub fn interrupt_without_exit() -> Cancel {
    let cancel = Cancel::new();
    let seen = cancel.clone();
    let _ = os::process::on_interrupt(move || seen.cancel());
    cancel
}

/// Asks for a password, if standard input is a terminal.
pub fn prompt_on_stdin(prompt: &str) -> Option<String> {
    std::io::stdin().is_terminal().then(|| rpassword::prompt_password(prompt).ok())?
}

/// A password from `GOODPUT_PASSWORD`, from iperf3's `IPERF3_PASSWORD`, or typed at the terminal.
pub fn read_password(user: &str) -> Result<Secret, Failure> {
    let from_environment =
        ["GOODPUT_PASSWORD", "IPERF3_PASSWORD"].iter().find_map(|name| std::env::var(name).ok());
    from_environment
        .or_else(|| rpassword::prompt_password(format!("Password for {user}: ")).ok())
        .map(Secret::new)
        .ok_or_else(|| {
            Failure::usage(format_args!(
                "no password for {user}, and no terminal to ask at; set GOODPUT_PASSWORD"
            ))
        })
}

/// Gives a request that logs in its password, and one with `--from` its token. Call it before
/// [`interrupt`], so that Ctrl-C at the prompt still ends the program.
pub fn add_credentials(request: &mut Request) -> Result<(), Failure> {
    if let (Some(user), None) = (&request.plan.username, &request.plan.password) {
        request.plan.password = Some(read_password(user)?);
    }
    #[cfg(feature = "agentless")]
    {
        request.credentials = file_server_login(&request.target);
    }
    if request.plan.from.is_some() {
        request.plan.token = token_from_environment();
    }
    Ok(())
}

/// Asks once for each account, so that repeats and sweeps run unattended.
#[cfg(feature = "agentless")]
fn file_server_login(target: &model::Target) -> Option<model::Credentials> {
    use std::{collections::BTreeMap, env, sync::Mutex};
    static TYPED: Mutex<BTreeMap<String, Option<Secret>>> = Mutex::new(BTreeMap::new());
    let sources = transfer::PasswordSources::new(|name| env::var_os(name), env::home_dir());
    sources.look_up(target).or_else(|| {
        let user = transfer::user_without_password(target)?.to_owned();
        let ask = |account: &String| {
            prompt_on_stdin(&format!("Password for {account}: ")).map(Secret::new)
        };
        let account = format!("{user}@{}", target.host);
        let password = TYPED.lock().ok()?.entry(account).or_insert_with_key(ask).clone()?;
        Some(model::Credentials { user, password })
    })
}

/// In the environment, because other users can read a command line.
pub fn token_from_environment() -> Option<Secret> {
    let token = std::env::var("GOODPUT_TOKEN").ok().filter(|token| !token.trim().is_empty());
    token.map(|token| Secret::new(token.trim()))
}
