//! A mesh's hosts, as people write them down.

use model::{Scheme, Target, mesh::Mesh, text::printable};

/// One host: `[USER@]HOST[:PORT]`.
#[derive(Debug, Clone)]
pub struct Host {
    /// The account, for SSH.
    pub user: Option<String>,
    pub server: Target,
}

impl Host {
    pub fn parse(name: &str) -> Result<Self, String> {
        let shown = printable(name.rsplit('@').next().unwrap_or_default(), 80);
        let (user, server) =
            name.split_once('@').map_or((None, name), |(user, server)| (Some(user), server));
        let server: Target = server.parse().map_err(|error| format!("'{shown}': {error}"))?;
        if server.scheme != Scheme::Iperf3
            || server.last_port.is_some()
            || server.is_multicast()
            || user.is_some_and(|user| user.contains([':', '/']))
        {
            return Err(format!(
                "'{shown}' cannot be in a mesh; write HOST or HOST:PORT, and with --ssh USER@HOST"
            ));
        }
        Ok(Self { user: user.map(String::from), server })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.server.is_same_server(&other.server)
    }
}

/// Each host once, and no more than a mesh takes.
pub(super) fn parse_all(names: &[String], over_ssh: bool) -> Result<Vec<Host>, String> {
    if let Some(name) = names.iter().find(|name| name.contains([',', '/']) && !name.contains("://"))
    {
        let shown = printable(name.rsplit('@').next().unwrap_or_default(), 80);
        return Err(format!("'{shown}' is not one host; name each by itself, with spaces between"));
    } else if !(2..=Mesh::MAX_HOSTS).contains(&names.len()) {
        return Err(format!(
            "a mesh takes from 2 to {} hosts, and this has {}",
            Mesh::MAX_HOSTS,
            names.len()
        ));
    }
    let mut hosts: Vec<Host> = Vec::new();
    for name in names {
        let host = Host::parse(name)?;
        if hosts.iter().any(|earlier| earlier.is_same(&host)) {
            return Err(format!("{name} is named twice"));
        } else if host.user.is_some() && !over_ssh {
            return Err(format!("{name} names an account, which needs --ssh"));
        }
        hosts.push(host);
    }
    Ok(hosts)
}

/// The hosts of a file: one to a line, with comments after `#`.
pub fn read_list(text: &str) -> Result<Vec<String>, String> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')).zip(1..);
    let names =
        lines.map(|(line, number)| (line.split('#').next().unwrap_or_default().trim(), number));
    let checked = names.filter(|(name, _)| !name.is_empty()).map(|(name, number)| {
        let checked = match name.contains([' ', '\t', ',', ';']) {
            true => Err(format!(
                "'{}' is not one host; write one to a line, and begin a comment with #",
                printable(name, 80)
            )),
            false => Host::parse(name),
        };
        checked.map(|_| name.to_owned()).map_err(|error| format!("line {number}: {error}"))
    });
    checked.collect()
}

#[cfg(test)]
#[test]
fn a_list_may_have_comments_and_any_line_ends_but_one_host_to_a_line() {
    let read = read_list("# rack 1\r\n a  # top\r\n\r\nb:7\r[::1]\nme@c").unwrap();
    assert_eq!(read, ["a", "b:7", "[::1]", "me@c"]);
    assert!(
        read_list("a\n\n10.0.0.1 b")
            .unwrap_err()
            .starts_with("line 3: '10.0.0.1 b' is not one host")
    );
    assert!(!read_list("me:secret@a").unwrap_err().contains("secret"));
    assert!(parse_all(&["a".into(), "A:5201".into()], false).unwrap_err().contains("twice"));
}
