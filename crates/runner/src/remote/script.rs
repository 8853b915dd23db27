//! The shell script that starts a server. Only numbers and fixed words go into it.

use model::{Plan, Scheme, Target};

/// A program that could be the server, and the protocol that it would speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub program: &'static str,
    pub scheme: Scheme,
}

/// Best first. A bare host takes any protocol; `iperf2://` and `nuttcp://` mean what they say.
pub fn candidates(scheme: Scheme) -> Vec<Candidate> {
    let originals =
        [("iperf3", Scheme::Iperf3), ("iperf", Scheme::Iperf2), ("nuttcp", Scheme::Nuttcp)];
    let fitting = originals.into_iter().filter(|(_, own)| [Scheme::Iperf3, *own].contains(&scheme));
    let all = [("goodput", scheme)].into_iter().chain(fitting);
    all.map(|(program, scheme)| Candidate { program, scheme }).collect()
}

impl Candidate {
    /// The branch of `choose` for this program.
    fn branch(self, target: &Target, plan: &Plan, ipv6: bool) -> String {
        let Self { program, scheme } = self;
        let (port, name) = (target.port.unwrap_or(scheme.default_port()), scheme.name());
        let flag = |wanted: bool, flag| if wanted { flag } else { "" };
        let arguments = match (program, scheme) {
            ("goodput", Scheme::Iperf3) => format!("serve --only {name} --port {port}"),
            ("goodput", _) => format!("serve --only {name} --{name}-port {port}"),
            (_, Scheme::Iperf3) => format!("-s -p {port}"),
            (_, Scheme::Iperf2) => {
                format!("-s -p {port}{}{}", flag(plan.is_udp(), " -u"), flag(ipv6, " -V"))
            }
            _ => format!("-S --nofork -P {port}{}", flag(ipv6, " -6")),
        };
        let table = if scheme == Scheme::Iperf2 && plan.is_udp() { "udp" } else { "tcp" };
        format!(
            "has {program} && program={program} port={port} table={table} \
             command='{program} {arguments}' && return\n"
        )
    }
}

/// The shell has read all of it before it runs any, so the heartbeat can follow on the same input.
pub fn script(target: &Target, plan: &Plan, ipv6: bool, timeout_seconds: u64) -> String {
    let branches = candidates(target.scheme).into_iter().map(|c| c.branch(target, plan, ipv6));
    format!(
        "{{\n{}\nchoose() {{\n{}}}\nserve {timeout_seconds}\nexit\n}}\n",
        // A checkout on Windows may have given it CRLF.
        include_str!("serve.sh").replace('\r', ""),
        branches.collect::<String>()
    )
}
