//! The `.netrc` format.

use model::{Credentials, Secret};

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

/// The first entry for `host` that suits `user`. With `use_default`, `default` suits any host.
pub fn find(netrc: &str, host: &str, user: Option<&str>, use_default: bool) -> Option<Credentials> {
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
        let login = |host, user, use_default| {
            let found = find(netrc, host, user, use_default)?;
            Some(format!("{}:{}", found.user, found.password.expose()))
        };
        assert_eq!(login("nas", None, true).unwrap(), "ann:two \"words\"");
        assert_eq!(login("nas", Some("bob"), true).unwrap(), "bob:#default");
        assert_eq!(login("other", None, true).unwrap(), "guest:mail");
        assert_eq!(login("other", None, false), None);
        assert_eq!(login("nas", Some("eve"), true), None);
    }
}
