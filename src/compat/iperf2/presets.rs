//! The options that environment variables preset.

use std::ffi::OsString;

/// The variables that preset a flag, and whether the flag takes the variable's value.
const VARIABLES: [(&str, &str, bool); 34] = [
    ("IPERF_IPV6_DOMAIN", "-V", false),
    ("IPERF_SINGLECLIENT", "-1", false),
    ("IPERF_BANDWIDTH", "-b", true),
    ("IPERF_CLIENT", "-c", true),
    ("IPERF_DUALTEST", "-d", false),
    ("IPERF_ENHANCEDREPORTS", "-e", false),
    ("IPERF_FORMAT", "-f", true),
    ("IPERF_INTERVAL", "-i", true),
    ("IPERF_LEN", "-l", true),
    ("IPERF_PRINT_MSS", "-m", false),
    ("IPERF_NUM", "-n", true),
    ("IPERF_PORT", "-p", true),
    ("IPERF_TRADEOFF", "-r", false),
    ("IPERF_SERVER", "-s", false),
    ("IPERF_TIME", "-t", true),
    ("IPERF_UDP", "-u", false),
    ("TCP_WINDOW_SIZE", "-w", true),
    ("IPERF_REPORTEXCLUDE", "-x", true),
    ("IPERF_REPORTSTYLE", "-y", true),
    ("IPERF_BIND", "-B", true),
    ("IPERF_COMPAT", "-C", false),
    ("IPERF_DAEMON", "-D", false),
    ("IPERF_FILE_INPUT", "-F", true),
    ("IPERF_STDIN_INPUT", "-I", false),
    ("IPERF_MSS", "-M", true),
    ("IPERF_NODELAY", "-N", false),
    ("IPERF_LISTENPORT", "-L", true),
    ("IPERF_PARALLEL", "-P", true),
    ("IPERF_TOS", "-S", true),
    ("IPERF_TTL", "-T", true),
    ("IPERF_SINGLE_UDP", "-U", false),
    ("IPERF_SUGGEST_WIN_SIZE", "-W", false),
    ("IPERF_PEER_DETECT", "-X", false),
    ("IPERF_CONGESTION_CONTROL", "-Z", true),
];

/// The flags that the environment presets, to stand before those typed.
pub fn presets(variable: impl Fn(&str) -> Option<OsString>) -> Vec<OsString> {
    let preset = |(name, flag, takes_value): (&str, &str, bool)| {
        let value = variable(name)?;
        Some([flag.into()].into_iter().chain(takes_value.then_some(value)))
    };
    VARIABLES.into_iter().filter_map(preset).flatten().collect()
}
