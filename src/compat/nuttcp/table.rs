//! nuttcp's flags: those of 6.1.2, and the later ones up to 8.2.2.

use crate::compat::flags::{Flag, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Transmit,
    Receive,
    Udp,
    Jitter,
    Flip,
    Streams,
    Time,
    Amount,
    Length,
    Window,
    Rate,
    Burst,
    Interval,
    Mss,
    Dscp,
    NoDelay,
    DataPort,
    ControlPort,
    Ipv4,
    Ipv6,
    Retry,
    Name,
    Verbose,
    Brief,
    Format,
    Extra,
    Serve,
    OneShot,
    NoFork,
    NoThirdParty,
    SingleThreaded,
    IdleTimeout,
    MapIpv4,
    DoNotMapIpv4,
    Version,
    Help,
}

pub const TABLE: Table<Key> = Table {
    command: "nuttcp",
    usage: &["[-t | -r] [options] HOST", "-S | -1 [options]"],
    flags: &[
        Flag::new(Key::Transmit, "-t", "transmit to the server (the default)")
            .client()
            .native("--up"),
        Flag::new(Key::Receive, "-r", "receive from the server").native("--down"),
        Flag::new(Key::Udp, "-u[=u]", "use UDP, at 1 Mbit/s; -uu sets no limit")
            .client()
            .native("--udp"),
        Flag::new(
            Key::Jitter,
            "-j[=x]",
            "use UDP, and print how far a gap between arrivals strayed at most from the rate's",
        )
        .client(),
        Flag::new(Key::Flip, "-F", "the receiver opens the data connections; -r -F passes NAT")
            .client()
            .native("--down"),
        Flag::new(Key::Streams, "-N[=COUNT]", "streams, which take turns on consecutive ports")
            .client()
            .native("--streams"),
        Flag::new(Key::Time, "-T[=TIME]", "how long to send (default 10 seconds)")
            .client()
            .native("--time"),
        Flag::new(Key::Amount, "-n[=COUNT]", "buffers to send, or bytes with b, k, m, g, t or p")
            .client()
            .native("--blocks, --bytes"),
        Flag::new(Key::Length, "-l[=BYTES]", "buffer size (default 64k; UDP 8k, halved to fit)")
            .client()
            .native("--length"),
        Flag::new(Key::Window, "-w[=KB]", "socket buffer at both ends; -ws sets the server's")
            .client()
            .native("--window"),
        Flag::new(
            Key::Rate,
            "-R[=KBPS]",
            "rate limit over all streams; -Ri never catches up, -Ri RATE/N sends bursts of N, \
             -Ru sets no limit",
        )
        .client()
        .native("--rate"),
        Flag::new(Key::Burst, "--packet-burst=COUNT", "buffers sent back to back, with -t")
            .client(),
        Flag::new(Key::Interval, "-i[=TIME]", "report the receiver's figures this often")
            .client()
            .native("--interval"),
        Flag::new(Key::Mss, "-M=BYTES", "TCP maximum segment size").client().native("--mss"),
        Flag::new(Key::Dscp, "-c=DSCP", "DSCP; with t the whole TOS byte, with p the precedence")
            .client()
            .native("--dscp"),
        Flag::new(Key::NoDelay, "-D", "do not delay small TCP writes")
            .client()
            .native("--no-delay"),
        Flag::ignored("-B", "only -s writes buffers"),
        Flag::ignored("-d", "SO_DEBUG changes nothing on the wire"),
        Flag::ignored("-3", "nuttcp passes it only to itself"),
        Flag::warned("-o[=LEVEL]", "for one-way delay use 'goodput iperf --trip-times'"),
        Flag::new(
            Key::DataPort,
            "-p[=PORT]",
            "data port of the first stream (default 5001); a server ignores it",
        )
        .native("--data-port"),
        Flag::new(Key::ControlPort, "-P[=PORT]", "control port (default 5000)")
            .native("HOST:PORT, serve --nuttcp-port"),
        Flag::new(Key::Ipv4, "-4", "use IPv4 (a server's default)").native("-4"),
        Flag::new(Key::Ipv6, "-6", "use IPv6").native("-6"),
        Flag::new(Key::Retry, "-a", "try a server that refuses the connection for 5 seconds")
            .client(),
        Flag::new(Key::Name, "-I=NAME", "put NAME before each line").client().native("--label"),
        Flag::new(
            Key::Verbose,
            "-v[=v]",
            "print both ends' summaries in place of the result line; a server always gives its own",
        ),
        Flag::new(
            Key::Brief,
            "-b[=LEVEL]",
            "print the result line (the default); -b-1 prints both",
        )
        .client(),
        Flag::new(
            Key::Format,
            "-f=FORMAT",
            "parse (key=value), runningtotal, xmitstats, cwnd, or a column to leave out: -drops, \
             -percentloss, -retrans, -rtt, -cwnd",
        )
        .client()
        .native("--json"),
        Flag::new(
            Key::Extra,
            "-x[=cCPU]",
            "-xc pins the client to a CPU; -xP is ignored with a warning",
        )
        .native("--affinity"),
        Flag::new(Key::Serve, "-S[=fP]", "serve, in the background").server().native("serve"),
        Flag::new(Key::OneShot, "-1", "serve one test").server().native("serve --one-off"),
        Flag::new(Key::NoFork, "--nofork", "stay in the foreground").server(),
        Flag::new(Key::NoThirdParty, "--no3rdparty", "refuse third-party tests, as always")
            .server(),
        Flag::new(Key::SingleThreaded, "--single-threaded", "run one test at a time")
            .server()
            .native("serve --queue"),
        Flag::new(
            Key::IdleTimeout,
            "--idle-data-timeout=SECONDS",
            "give up when no data moves for this long; of MIN/DEFAULT/MAX, DEFAULT counts",
        )
        .native("--timeout"),
        Flag::new(Key::MapIpv4, "--enable-v4-mapped", "an IPv6 server answers IPv4 too"),
        Flag::new(Key::DoNotMapIpv4, "--disable-v4-mapped", "it does not (the default)"),
        Flag::new(Key::Version, "-V", "print the version").native("--version"),
        Flag::new(Key::Help, "-h --help", "print this help").native("--help"),
        Flag::refused(
            "-s[=dz]",
            "goodput measures with its own payload; 'goodput test --output' keeps a download",
        ),
        Flag::refused("-m[=TTL]", "for multicast use 'goodput test GROUP' or 'goodput iperf'"),
        Flag::refused("-g[=GROUP]", "for multicast use 'goodput test GROUP' or 'goodput iperf'"),
    ],
    notes: &[
        "A value may be attached or separate: -T5, -T 5. Sizes take k and m (binary); a bare -w is \
         in KB, and b makes it bytes. A bare rate is in kbit/s; m and g are decimal, and p means \
         packets a second. Times take m, h and d. In results, MB is 2^20 bytes.",
        "As in nuttcp, a server ignores a client's options and a client a server's, and only a \
         value's last letter is its unit: `-R10Mbps` is 10 kbit/s. That draws a warning.",
    ],
    differences: &[
        "Results have the columns of nuttcp 6.1.2. `-fcwnd`, which is goodput's own, adds the \
         congestion window as nuttcp 8 prints it; pScheduler's parser needs that for TCP. The server \
         claims 6.1.2 too, so a real nuttcp 8 client gets neither the window nor jitter from it.",
        "The version reads `nuttcp-6.1.2 (goodput VERSION)`. The help is goodput's own, and \
         exits 0. `-h` and `-V` check no other option's value.",
        "Errors and warnings are in goodput's words, and go to standard error. There are more \
         warnings, and none of what a short buffer keeps from being counted.",
        "These run, though nuttcp 6.1.2 refuses them: options after the host, long options cut short \
         or with `=`, ports from 1024, `-u -M`, a count after a size in `-n`, `-r -u` with a short `-i`, and a server \
         with any value of a client's option.",
        "A size keeps its fraction, as in `-w1.5m`, and switches may be joined, as in `-rF`. \
         nuttcp drops both. `-Ri RATE/N` is read as nuttcp 8 reads it.",
        "Third-party tests (two hosts), separate control and data addresses (`A/B`), source \
         ports (`-p A:B`), `-Ris`, `-xt`, `-xcs`, and `-j` with other letters than `x` are not supported. The \
         server refuses third-party, traceroute and multicast requests.",
        "An `-l` above 1m is refused, as are an `-n` of less than one buffer and an `-R` between 0 \
         and 1, which nuttcp makes unlimited. So are an `-M` above 65535, and `-Ri RATE/N` with `-r`.",
        "A paced test sends at least one buffer and waits out its time, which at a few kbit/s \
         outlasts `-T`. With `-Ri`, nuttcp sends nothing then.",
        "There is no classic mode: a refused control connection is an error, not a reason to \
         send to the data port. The server does not run under inetd.",
        "goodput's sender sleeps between paced buffers instead of spinning, so `%TX` stays low \
         with `-R`. After a stall it does not catch up, with or without `-Ri`.",
        "goodput's receiver does not read TCP data, so its interval lines lack `retrans`, which \
         nuttcp carries inside the data. A transmitting `goodput nuttcp` adds its own count. The \
         result line always has it, also with `-N`, and has the round-trip time of any TCP test.",
        "The payload is random, because some links compress.",
        "`-v` leaves out goodput's I/O call count, available window, memory figures, priority and rate per CPU second.",
        "`-i` is raised to 0.1 seconds. `-j` judges each stream's gaps by themselves.",
        "A UDP test ends as soon as the receiver has reported, not 2 seconds after the data.",
        "The server runs tests side by side on one data port, within the limits of \
         `goodput serve`, and takes data only from the client's address.",
        "A test that fails at either end exits 1. So does an interrupted one, after printing what was measured.",
    ],
};
