//! A command line in a recorded terminal session. It supplies what the output below it omits.

use model::{Direction, Scheme, units::parse_rate};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Command {
    pub scheme: Scheme,
    pub host: Option<String>,
    /// The host that nuttcp told to run the test.
    pub source: Option<String>,
    pub port: Option<u16>,
    pub direction: Option<Direction>,
    pub udp: bool,
    pub streams: Option<u32>,
    /// iperf's is for each stream, and nuttcp's for all.
    pub bits_per_second: Option<u64>,
    /// iperf3's `-T`, or nuttcp's `-I`.
    pub title: Option<String>,
}

pub(super) fn has_prompt(line: &str) -> bool {
    // A logger's date, host and name may come first.
    let words = || line.split_whitespace().take(12);
    let ends_prompt = |word: &str| word.ends_with(['$', '#', '%']);
    let names_user = words().any(|word| word.contains('@')) && words().any(ends_prompt);
    let is_windows = words().any(|word| word.get(1..3) == Some(":\\")) && line.contains('>');
    words().any(|word| word == "$") || names_user || is_windows
}

fn program(word: &str) -> Option<Scheme> {
    let name = word.rsplit(['/', '\\', '>', '$', '#', '\'', '"', '`']).next()?;
    match name.strip_suffix(".exe").unwrap_or(name).split('-').next()? {
        "iperf3" => Some(Scheme::Iperf3),
        "iperf" | "iperf2" => Some(Scheme::Iperf2),
        "nuttcp" => Some(Scheme::Nuttcp),
        _ => None,
    }
    .filter(|_| !name.ends_with(':'))
}

/// The tests that `line` starts.
pub(super) fn all_in(line: &str) -> Vec<Command> {
    let command = |part: &str| {
        let words: Vec<_> = part.split_whitespace().collect();
        let (at, scheme) = words.iter().enumerate().find_map(|(at, w)| Some((at, program(w)?)))?;
        let arguments = words[at + 1..].iter().map(|word| word.trim_matches(['\'', '"', '`']));
        let arguments: Vec<_> =
            arguments.take_while(|word| !word.contains(['>', '<', '#'])).collect();
        let is_typed = words[..at].iter().any(|word| word.ends_with(['$', '#', '%', '>', '+']));
        (arguments.first()?.starts_with('-') || is_typed || has_prompt(line)).then_some(())?;
        Some(if scheme == Scheme::Nuttcp { nuttcp(&arguments) } else { iperf(scheme, &arguments) })
    };
    line.split(['&', ';', '|']).filter_map(command).collect()
}

/// The value of a flag written as `-p 1`, `-p1`, `--port 1` or `--port=1`.
fn value<'a>(arguments: &[&'a str], names: &[&str]) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(at, word)| {
        names.iter().find_map(|name| match word.strip_prefix(name)? {
            "" => arguments.get(at + 1).copied(),
            rest if name.starts_with("--") => rest.strip_prefix('='),
            rest => Some(rest),
        })
    })
}

fn iperf(scheme: Scheme, arguments: &[&str]) -> Command {
    let has = |letter: char, long: &str| {
        let switches = |word: &&str| {
            let letters = word.strip_prefix('-').unwrap_or_default();
            letters.chars().take_while(|c| "uRVNZe46".contains(*c)).any(|c| c == letter)
        };
        arguments.contains(&long) || arguments.iter().any(switches)
    };
    let host = value(arguments, &["-c", "--client"]);
    let direction = if has('R', "--reverse") { Direction::Down } else { Direction::Up };
    let rate = value(arguments, &["-b", "--bitrate", "--bandwidth"]);
    Command {
        scheme,
        host: host.map(String::from),
        source: None,
        port: value(arguments, &["-p", "--port"]).and_then(|port| port.parse().ok()),
        direction: host.map(|_| direction),
        udp: has('u', "--udp"),
        streams: value(arguments, &["-P", "--parallel"]).and_then(|count| count.parse().ok()),
        bits_per_second: rate.and_then(|rate| parse_rate(rate.split('/').next()?).ok()),
        title: value(arguments, &["-T", "--title"]).map(String::from),
    }
}

fn nuttcp(arguments: &[&str]) -> Command {
    let takes_value = |word: &str| {
        word.strip_prefix('-')
            .is_some_and(|f| f == "ws" || f.len() == 1 && "lnwpPNRTiIcMg".contains(f))
    };
    let is_host = |at: &usize| {
        !arguments[*at].starts_with('-') && (*at == 0 || !takes_value(arguments[at - 1]))
    };
    // With `control/data`, the data goes to the second.
    let hosts =
        (0..arguments.len()).filter(is_host).filter_map(|at| arguments[at].rsplit('/').next());
    let mut hosts: Vec<_> = hosts.map(String::from).collect();
    if hosts.len() > 2 {
        hosts.clear();
    }
    let rate = value(arguments, &["-R"]).and_then(|rate| {
        let rate = rate.trim_start_matches('i').split('/').next()?;
        // A bare number is in kbit/s.
        parse_rate(&format!("{rate}{}", if rate.ends_with(char::is_numeric) { "k" } else { "" }))
            .ok()
    });
    let direction = if arguments.contains(&"-r") { Direction::Down } else { Direction::Up };
    Command {
        scheme: Scheme::Nuttcp,
        direction: hosts.last().map(|_| direction),
        host: hosts.pop(),
        source: hosts.pop(),
        port: value(arguments, &["-P"]).and_then(|port| port.parse().ok()),
        udp: arguments.contains(&"-u"),
        streams: value(arguments, &["-N"]).and_then(|count| count.parse().ok()),
        bits_per_second: rate,
        title: value(arguments, &["-I"]).map(String::from),
    }
}
