//! Where the user name and password for FTP and HTTP come from.

use crate::Error;
use model::{Request, Secret};
use std::{
    collections::HashMap,
    env, fs,
    io::{self, IsTerminal},
    path::PathBuf,
    sync::{LazyLock, Mutex, PoisonError},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credentials {
    pub user: String,
    pub password: Secret,
}

impl Credentials {
    /// Looks in the URL, `GOODPUT_PASSWORD` and `.netrc`, then asks. `None` means anonymous.
    pub fn find(request: &Request) -> Result<Option<Self>, Error> {
        let target = &request.target;
        let from_environment = || env::var("GOODPUT_PASSWORD").ok().map(Secret::new);
        let given = target.password.clone().or(request.plan.password.clone());
        let found = match (target.user.clone(), given.or_else(from_environment)) {
            (Some(user), Some(password)) => Some(Self { user, password }),
            (user, _) => {
                // A `default` entry is meant for FTP; any web server would be handed it unasked.
                let use_default = target.scheme.name().starts_with("ftp");
                let stored = in_netrc(&netrc_text(), &target.host, user.as_deref(), use_default);
                match (stored, user) {
                    (None, Some(user)) if use_default && user == "anonymous" => None,
                    (None, Some(user)) => Some(Self { password: ask(&user, &target.host)?, user }),
                    (stored, _) => stored,
                }
            }
        };
        let breaks_line = |text: &str| text.contains(['\r', '\n', '\0']);
        if found.as_ref().is_some_and(|f| breaks_line(&f.user) || breaks_line(f.password.expose()))
        {
            return Err(Error::Login("the user name or password holds a line break".into()));
        }
        Ok(found)
    }
}

/// Asks once for each account, so that repeats and sweeps run unattended.
fn ask(user: &str, host: &str) -> Result<Secret, Error> {
    static TYPED: LazyLock<Mutex<HashMap<String, Secret>>> = LazyLock::new(Mutex::default);
    let account = format!("{user}@{host}");
    let mut typed = TYPED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(password) = typed.get(&account) {
        return Ok(password.clone());
    }
    if !io::stdin().is_terminal() {
        return Err(Error::Login(format!(
            "no password for {account}, and no terminal to ask on; \
             set GOODPUT_PASSWORD or add the account to ~/.netrc"
        )));
    }
    let password = rpassword::prompt_password(format!("Password for {account}: "))
        .map_err(Error::system("read the password"))?;
    Ok(typed.entry(account).or_insert(Secret::new(password)).clone())
}

fn netrc_text() -> String {
    let paths: Vec<PathBuf> = match env::var_os("NETRC") {
        Some(path) => vec![path.into()],
        None => env::home_dir().iter().flat_map(|h| [h.join(".netrc"), h.join("_netrc")]).collect(),
    };
    let bytes = paths.iter().find_map(|path| fs::read(path).ok()).unwrap_or_default();
    model::text::decode(&bytes)
}

/// The words of one line, of which a quoted one may hold spaces and `\"`.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut chars = line.chars();
    while let Some(first) = chars.find(|c| !c.is_whitespace()) {
        let mut word = String::new();
        if first == '"' {
            while let Some(c) = chars.next().filter(|c| *c != '"') {
                word.extend(if c == '\\' { chars.next() } else { Some(c) });
            }
        } else {
            word.push(first);
            word.extend(chars.by_ref().take_while(|c| !c.is_whitespace()));
        }
        words.push(word);
    }
    words
}

#[derive(Default)]
struct Entry {
    /// `None` in the `default` entry.
    machine: Option<String>,
    login: Option<String>,
    password: Option<String>,
}

fn entries(netrc: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut keyword: Option<String> = None;
    let mut lines = netrc.lines();
    while let Some(line) = lines.next() {
        for word in words(line) {
            match (keyword.take().as_deref(), entries.last_mut()) {
                (Some("machine"), _) => {
                    entries.push(Entry { machine: Some(word), ..Entry::default() });
                }
                (Some("login"), Some(entry)) => entry.login = Some(word),
                (Some("password"), Some(entry)) => entry.password = Some(word),
                (Some("macdef"), _) => _ = lines.find(|line| line.trim().is_empty()),
                (Some(_), _) => {}
                (None, _) if word.starts_with('#') => break,
                (None, _) if word.eq_ignore_ascii_case("default") => entries.push(Entry::default()),
                (None, _) => keyword = Some(word.to_ascii_lowercase()),
            }
        }
    }
    entries
}

fn in_netrc(netrc: &str, host: &str, user: Option<&str>, use_default: bool) -> Option<Credentials> {
    entries(netrc).into_iter().find_map(|entry| {
        let fits = entry.machine.map_or(use_default, |machine| machine.eq_ignore_ascii_case(host));
        let login = entry.login.or(user.map(String::from))?;
        (fits && user.is_none_or(|user| user == login))
            .then_some(Credentials { user: login, password: Secret::new(entry.password?) })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn netrc_is_read_as_people_write_it() {
        let netrc = "# machine nas login commented password out\r\n\r\n\
            macdef init\r\nmachine nas login in password macro\r\n\r\n\
            MACHINE Nas\r\n  login ann\r\n  account x password \"two \\\"words\\\"\"\r\n\
            machine nas password #default login bob # remark\r\n\
            default login guest password mail\r\n";
        let find = |host, user, use_default| {
            let found = in_netrc(netrc, host, user, use_default)?;
            Some(format!("{}:{}", found.user, found.password.expose()))
        };
        assert_eq!(find("nas", None, true).unwrap(), "ann:two \"words\"");
        assert_eq!(find("nas", Some("bob"), true).unwrap(), "bob:#default");
        assert_eq!(find("other", None, true).unwrap(), "guest:mail");
        assert_eq!(find("other", None, false), None);
        assert_eq!(find("nas", Some("eve"), true), None);
    }
}
