//! The shell script that starts a server. Only numbers and fixed words go into it.

use model::{Plan, Scheme, ServerCommand, Target};

/// A program that could be the server, and the protocol that it would speak.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub program: &'static str,
    pub scheme: Scheme,
    command: ServerCommand,
}

/// Best first. A bare host takes any protocol; any other scheme means what it says.
pub fn candidates(scheme: Scheme) -> Vec<Candidate> {
    let fitting = Scheme::served().filter(|(own, _)| [Scheme::default(), *own].contains(&scheme));
    let candidate = |program, (scheme, command)| Candidate { program, scheme, command };
    let goodput = scheme.server_command().map(|command| candidate("goodput", (scheme, command)));
    goodput.into_iter().chain(fitting.map(|served| candidate(served.1.program, served))).collect()
}

impl Candidate {
    /// The branch of `choose` for this program.
    fn branch(self, target: &Target, plan: &Plan, ipv6: bool) -> String {
        let Self { program, scheme, command } = self;
        let port = target.port.unwrap_or(scheme.default_port());
        let udp = command.udp.filter(|_| plan.is_udp());
        let arguments = if program == command.program {
            let port = format!("{} {port}", command.port);
            let words = [
                Some(command.serve),
                command.foreground,
                Some(&port),
                udp,
                command.ipv6.filter(|_| ipv6),
            ];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        } else {
            format!("serve --only {} --{} {port}", scheme.name(), command.port_flag)
        };
        let table = if udp.is_some() { "udp" } else { "tcp" };
        format!(
            "has {program} && program={program} port={port} table={table} \
             command='{program} {arguments}' && return\n"
        )
    }
}

/// The shell has read all of it before it runs any, so the heartbeat can follow on the same input.
pub fn script(candidates: &[Candidate], target: &Target, plan: &Plan, ipv6: bool) -> String {
    let timeout_seconds = super::heartbeat_timeout(plan).as_secs();
    let branches = candidates.iter().map(|candidate| candidate.branch(target, plan, ipv6));
    format!(
        "{{\n{}\nchoose() {{\n{}}}\nserve {timeout_seconds}\nexit\n}}\n",
        // A checkout on Windows may have given it CRLF.
        include_str!("serve.sh").replace('\r', ""),
        branches.collect::<String>()
    )
}
