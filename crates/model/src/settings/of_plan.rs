//! The settings that give a plan, written as a user would type them.

use crate::{
    Directions, IpVersion, Plan, Transport, Workload,
    units::{typed_rate, typed_size, typed_time},
};

/// In the order of the table, and without those at their defaults. A switch has no value.
pub fn of_plan(plan: &Plan) -> Vec<(&'static str, String)> {
    fn text(value: Option<impl ToString>) -> Option<String> {
        value.map(|value| value.to_string())
    }
    let default = Plan::default();
    let switch = |on: bool| on.then(String::new);
    let size = |bytes: Option<u32>| bytes.map(|bytes| typed_size(bytes.into()));
    let path = |path: &Option<std::path::PathBuf>| text(path.as_ref().map(|path| path.display()));
    let is_endless = plan.time.is_none() && plan.amount_bytes().is_none();
    let is_unlimited = plan.is_udp() && !plan.has_transactions();
    let usual_block = |length: &u32| !plan.is_udp() && *length == plan.usual_block_bytes();
    let cpus = plan.affinity.iter().map(usize::to_string).reduce(|all, cpu| format!("{all},{cpu}"));
    let settings = [
        (plan.direction.name(), switch(!plan.has_transactions())),
        ("udp", switch(plan.is_udp())),
        ("mptcp", switch(plan.transport == Transport::Mptcp)),
        ("sctp", switch(plan.is_sctp())),
        ("streams", text(Some(plan.streams).filter(|streams| *streams != 1))),
        ("from", plan.from.as_ref().map(|from| from.server_name())),
        ("ssh", plan.ssh.clone()),
        ("trace", switch(plan.trace)),
        ("time", plan.time.map(typed_time).or(is_endless.then(|| "0".into()))),
        ("bytes", plan.bytes.map(typed_size)),
        ("blocks", text(plan.blocks)),
        ("rate", plan.rate_bits_per_second.map(typed_rate).or(is_unlimited.then(|| "0".into()))),
        ("omit", Some(plan.omit).filter(|omit| !omit.is_zero()).map(typed_time)),
        (
            "interval",
            (plan.interval != default.interval)
                .then(|| plan.interval.map_or("0".into(), typed_time)),
        ),
        ("timeout", plan.has_own_timeout().then(|| typed_time(plan.timeout))),
        ("rr", switch(plan.workload == Workload::Rr)),
        ("crr", switch(plan.workload == Workload::Crr)),
        ("request", size(plan.request_bytes)),
        ("response", size(plan.response_bytes)),
        ("per-second", text(plan.per_second)),
        ("load", text(plan.load.map(Directions::name))),
        ("length", size(plan.length_bytes.filter(|length| !usual_block(length)))),
        ("window", size(plan.window_bytes)),
        ("congestion", plan.congestion.clone()),
        ("mss", size(plan.mss_bytes)),
        ("no-delay", switch(plan.no_delay)),
        ("fq-rate", plan.fq_rate_bits_per_second.map(typed_rate)),
        ("dscp", text(plan.tos.map(|tos| tos >> 2).filter(|dscp| *dscp != 0))),
        ("dont-fragment", switch(plan.dont_fragment)),
        ("data-port", text(plan.data_port)),
        ("ttl", text(plan.ttl)),
        ("ipv4", switch(plan.ip_version == Some(IpVersion::Ipv4))),
        ("ipv6", switch(plan.ip_version == Some(IpVersion::Ipv6))),
        ("bind", plan.bind.clone()),
        ("device", plan.device.clone()),
        ("affinity", cpus),
        ("copy", switch(plan.copy)),
        ("output", path(&plan.output)),
        ("exclusive", switch(plan.exclusive)),
        ("retry", plan.retry.map(typed_time)),
        ("username", plan.username.clone()),
        ("server-key", path(&plan.server_key)),
        ("pkcs1-padding", switch(plan.pkcs1_padding)),
        ("identity", path(&plan.identity)),
        ("ca-file", path(&plan.ca_file)),
        ("min-rate", plan.min_rate_bits_per_second.map(typed_rate)),
        ("max-loss", plan.max_loss_percent.map(|percent| format!("{percent}%"))),
        ("max-latency", plan.max_latency.map(typed_time)),
        ("max-jitter", plan.max_jitter.map(typed_time)),
    ];
    let options = plan.ssh_options.iter().map(|option| ("ssh-option", option.clone()));
    settings.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(options).collect()
}

/// "--udp --rate 137M", to be read and not run: nothing is quoted.
pub fn flags<'a>(settings: impl IntoIterator<Item = &'a (&'static str, String)>) -> String {
    let flag = |(name, value): &(&str, String)| match (*name, value.as_str()) {
        (_, "") => format!("--{name}"),
        ("ssh", _) => format!("--ssh={value}"),
        _ => format!("--{name} {value}"),
    };
    settings.into_iter().map(flag).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
#[test]
fn every_setting_of_a_plan_is_written_as_it_was_typed() {
    use super::{SETTINGS, Settings};
    let lines = [
        "nas up udp streams=3 from=a:7 time=500ms rate=137M omit=1.5s interval=0 timeout=10s \
         length=1448 window=4M fq-rate=2.5G dscp=46 dont-fragment ipv4 copy exclusive retry=5s \
         username=me server-key=k.pem pkcs1-padding min-rate=1K max-loss=0.1% max-latency=30ms \
         max-jitter=0.5ms",
        "nas down mptcp ssh=me@nas trace bytes=5MB congestion=bbr mss=1K no-delay ipv6 bind=::1 \
         device=eth0 affinity=0,2 output=f identity=key ssh-option=A=b",
        "nas both sctp blocks=7",
        "nuttcp://nas duplex time=0 data-port=5555",
        "239.1.1.1 up udp time=10s rate=0 ttl=3",
        "nas time=2s rr request=1 response=64K per-second=0.5 load=down",
        "nas time=2s crr",
        "https://nas/ down bytes=1G ca-file=ca.pem",
    ];
    let mut seen = vec!["direction", "label", "tag"];
    for line in lines {
        let mut words = line.split_whitespace();
        let target = words.next().unwrap().parse().unwrap();
        let typed = words.map(|word| word.split_once('=').unwrap_or((word, "")));
        let (typed, mut settings) = (Vec::from_iter(typed), Settings::default());
        typed.iter().for_each(|(name, value)| settings.set(name, value).unwrap());
        let written = of_plan(&settings.request(target).unwrap().plan);
        assert_eq!(Vec::from_iter(written.iter().map(|(name, value)| (*name, &**value))), typed);
        seen.extend(typed.iter().map(|(name, _)| *name));
    }
    assert_eq!(SETTINGS.iter().map(|one| one.name).find(|name| !seen.contains(name)), None);
}
