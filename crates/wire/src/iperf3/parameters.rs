//! The client's description of a test, to and from a [`Plan`].

use super::{
    datagram::Counter,
    extension::{self, Offer, TransactionOffer},
    json::{self, Fields},
};
use model::{Directions, Payload, Plan, Secret, Target, Transport, units::time_from_seconds};
use serde_json::{Map, Value, json};
use std::time::Duration;

/// What iperf3 can ask for beyond a plan.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Extras {
    pub title: Option<String>,
    pub extra_data: Option<String>,
    pub get_server_output: bool,
    pub wide_counters: bool,
    /// These three ask an iperf3 server for its fast paths. It takes them even where they do not
    /// work, and then sends nothing or the wrong bytes, so only the user may choose them.
    pub zero_copy: bool,
    pub skip_receive_copy: bool,
    pub udp_offload: bool,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Parameters {
    /// As a server reads it, only what travels is set.
    pub plan: Plan,
    pub extras: Extras,
    pub auth_token: Option<Secret>,
    pub offer: Option<Offer>,
    /// Whether the client is iperf3 3.16 or later, whose streams run on threads.
    pub threaded_client: bool,
    /// The block size to tell the server, if not the plan's.
    pub paced_block_bytes: Option<u32>,
}

/// iperf3 takes whole seconds.
fn whole_seconds(time: Duration) -> u64 {
    time.as_secs() + u64::from(time.subsec_nanos() > 0)
}

/// As many whole datagrams as one send can hold, as iperf3 3.21 works it out.
fn gso_batch_bytes(datagram_bytes: u32) -> u32 {
    const MAX_SEGMENTS: u32 = 128;
    (Plan::DATAGRAM_BYTES.end() / datagram_bytes.max(1)).min(MAX_SEGMENTS) * datagram_bytes
}

/// iperf3 3.21 counts only the whole blocks that it has read, and goodput paces in smaller writes.
/// So where the user has not chosen, a slow stream's block is what it sends in 10 ms.
fn paced_block_bytes(plan: &Plan) -> Option<u32> {
    if plan.has_transactions() {
        // It is not used, but must be one that any server can read.
        return Some(Plan::DEFAULT_TRANSACTION_BYTES);
    }
    let is_free = plan.is_tcp() && plan.length_bytes.is_none() && plan.amount_bytes().is_none();
    let rate = plan.rate_bits_per_second.filter(|_| is_free && plan.direction != Directions::Down);
    let bytes = rate? / u64::from(plan.streams.max(1)) / 800;
    Some(bytes.clamp(128, plan.block_bytes().into()) as u32)
}

impl Parameters {
    /// For a plan with one direction or duplex, and for UDP with its length chosen.
    pub fn offering(plan: &Plan, extras: Extras, auth_token: Option<Secret>) -> Self {
        let [request_bytes, response_bytes] = plan.transaction_bytes();
        let offer = Offer {
            version: extension::VERSION,
            program: Some(model::PROGRAM.into()),
            time_seconds: plan.time.map(|time| time.as_secs_f64()),
            omit_seconds: Some(plan.omit.as_secs_f64()),
            interval_seconds: plan.interval.map(|interval| interval.as_secs_f64()),
            rate_bits_per_second: plan.rate_bits_per_second,
            fixed_length: plan.length_bytes.is_some(),
            copy: plan.copy,
            transactions: plan.has_transactions().then_some(TransactionOffer {
                workload: plan.workload,
                request_bytes,
                response_bytes,
                per_second: plan.per_second,
            }),
            part_of: plan.part_of,
            exclusive: plan.exclusive,
            max_outage_seconds: plan.has_own_timeout().then(|| plan.max_outage().as_secs_f64()),
            heartbeat: true,
            ..Offer::default()
        };
        Self {
            plan: plan.clone(),
            extras,
            auth_token,
            offer: Some(offer),
            threaded_client: false,
            paced_block_bytes: paced_block_bytes(plan),
        }
    }

    /// The warm-up as a server without the extension sees it.
    pub fn plain_omit(&self) -> Duration {
        Duration::from_secs(whole_seconds(self.plan.omit))
    }

    pub fn counter(&self) -> Counter {
        if self.extras.wide_counters { Counter::Wide } else { Counter::Narrow }
    }

    /// What is off is left out: for iperf3, `"reverse": false` reverses.
    pub(super) fn to_json(&self) -> Value {
        let (plan, extras) = (&self.plan, &self.extras);
        let on = |on: bool| on.then_some(json!(true));
        let one = |on: bool| on.then_some(json!(1));
        let is_tcp = !plan.is_udp() && !plan.is_sctp();
        let offload = extras.udp_offload && plan.is_udp();
        let for_offload = |bytes: u32| offload.then_some(json!(bytes));
        let fields = [
            ("tcp", on(is_tcp)),
            ("udp", on(plan.is_udp())),
            ("sctp", on(plan.is_sctp())),
            ("mptcp", on(plan.transport == Transport::Mptcp)),
            ("omit", Some(json!(whole_seconds(plan.omit)))),
            ("server_affinity", plan.server_affinity.map(Value::from)),
            // Always sent: an absent time means 10 s, and an old server keeps its last amount.
            ("time", Some(json!(plan.time.map_or(0, whole_seconds)))),
            ("num", Some(json!(plan.bytes.unwrap_or(0)))),
            ("blockcount", Some(json!(plan.blocks.unwrap_or(0)))),
            ("MSS", plan.mss_bytes.map(Value::from)),
            ("nodelay", on(plan.no_delay)),
            ("parallel", Some(json!(plan.streams))),
            ("reverse", on(plan.direction == Directions::Down)),
            ("bidirectional", on(plan.direction == Directions::Duplex)),
            ("window", plan.window_bytes.map(Value::from)),
            ("len", Some(json!(self.paced_block_bytes.unwrap_or(plan.block_bytes())))),
            (
                "bandwidth",
                plan.rate_bits_per_second
                    .map(|rate| json!((rate / u64::from(plan.streams.max(1))).max(1))),
            ),
            ("fqrate", plan.fq_rate_bits_per_second.map(Value::from)),
            ("pacing_timer", Some(json!(1000))),
            ("burst", plan.burst.map(Value::from)),
            ("TOS", plan.tos.filter(|tos| *tos != 0).map(Value::from)),
            ("flowlabel", plan.flow_label.map(Value::from)),
            ("title", extras.title.as_deref().map(Value::from)),
            ("extra_data", extras.extra_data.as_deref().map(Value::from)),
            ("congestion", plan.congestion.as_deref().map(Value::from)),
            ("get_server_output", one(extras.get_server_output)),
            ("udp_counters_64bit", one(extras.wide_counters)),
            ("repeating_payload", one(plan.payload == Payload::Digits)),
            ("dont_fragment", one(plan.dont_fragment)),
            ("zerocopy", one(extras.zero_copy)),
            ("skip_rx_copy", one(extras.skip_receive_copy)),
            ("gso", one(offload)),
            ("gso_dg_size", for_offload(plan.block_bytes())),
            ("gso_bf_size", for_offload(gso_batch_bytes(plan.block_bytes()))),
            ("gro", one(offload)),
            ("gro_bf_size", for_offload(*Plan::DATAGRAM_BYTES.end())),
            ("authtoken", self.auth_token.as_ref().map(|token| token.expose().into())),
            ("client_version", Some(json!(model::PROGRAM))),
            (
                extension::KEY,
                self.offer.as_ref().and_then(|offer| serde_json::to_value(offer).ok()),
            ),
        ];
        let present =
            fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Value::Object(present.collect::<Map<_, _>>())
    }

    pub(super) fn from_json(value: &Value) -> Result<Self, String> {
        if !value.is_object() {
            return Err("the parameters are not a JSON object".into());
        }
        let fields = Fields(value);
        // 0 means "not set" for every number but the stream count.
        let number = |name: &str, most: u64| match (fields.get(name), fields.count(name)) {
            (None, _) | (_, Some(0)) => Ok(None),
            (_, Some(count)) if count <= most => Ok(Some(count)),
            _ => Err(format!("the parameter '{name}' must be a number from 0 to {most}")),
        };
        let small = |name, most: u32| {
            number(name, most.into()).map(|count| count.map(|count| count as u32))
        };
        let seconds = |name| {
            number(name, model::units::MAX_TIME.as_secs()).map(|n| n.map(Duration::from_secs))
        };
        let is_on = |name| fields.count(name).is_some_and(|on| on != 0);
        let any = i64::MAX as u64;
        let streams = match (fields.has("parallel"), small("parallel", u32::MAX)?) {
            (true, None) => return Err("a test needs at least one stream".into()),
            (_, streams) => streams.unwrap_or(1),
        };
        let mut plan = Plan {
            transport: match (fields.has("udp"), fields.has("mptcp")) {
                _ if fields.has("sctp") => Transport::Sctp,
                (true, _) => Transport::Udp,
                (_, true) => Transport::Mptcp,
                _ => Transport::Tcp,
            },
            direction: match (fields.has("bidirectional"), fields.has("reverse")) {
                (true, _) => Directions::Duplex,
                (_, true) => Directions::Down,
                _ => Directions::Up,
            },
            time: if fields.has("time") { seconds("time")? } else { Some(Plan::DEFAULT_TIME) },
            omit: seconds("omit")?.unwrap_or_default(),
            bytes: number("num", any)?,
            blocks: number("blockcount", any)?,
            streams,
            rate_bits_per_second: number("bandwidth", any)?
                .map(|rate| rate.saturating_mul(streams.into())),
            burst: small("burst", 1000)?,
            length_bytes: small("len", u32::MAX)?,
            window_bytes: small("window", Plan::MAX_WINDOW_BYTES)?,
            mss_bytes: small("MSS", 65_535)?,
            congestion: fields.text("congestion", 32),
            no_delay: fields.has("nodelay"),
            fq_rate_bits_per_second: number("fqrate", any)?,
            tos: small("TOS", 255)?.map(|tos| tos as u8),
            dont_fragment: is_on("dont_fragment"),
            server_affinity: fields.count("server_affinity").and_then(|cpu| cpu.try_into().ok()),
            payload: if fields.has("repeating_payload") {
                Payload::Digits
            } else {
                Payload::Random
            },
            ..Plan::default()
        };
        let offer: Option<Offer> =
            fields.get(extension::KEY).cloned().and_then(|offer| json::typed(offer).ok());
        let offer = offer.filter(|offer| offer.version >= 1);
        if let Some(offer) = &offer {
            refine(&mut plan, offer);
        }
        settle(&mut plan, offer.as_ref().map(|offer| offer.fixed_length))?;
        if let Some(asked) = offer.as_ref().and_then(|offer| offer.transactions) {
            take_transactions(&mut plan, asked)?;
        }
        let minor = |version: String| {
            version
                .strip_prefix("3.")?
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse::<u32>()
                .ok()
        };
        let threaded_client = fields.text("client_version", 16).and_then(minor) >= Some(16);
        let extras = Extras {
            title: fields.text("title", 200),
            extra_data: fields.text("extra_data", 8192),
            get_server_output: fields.has("get_server_output"),
            wide_counters: fields.has("udp_counters_64bit"),
            zero_copy: is_on("zerocopy"),
            skip_receive_copy: is_on("skip_rx_copy"),
            udp_offload: is_on("gso"),
        };
        Ok(Self {
            plan,
            extras,
            auth_token: fields.text("authtoken", 4096).map(Secret::new),
            offer,
            threaded_client,
            paced_block_bytes: None,
        })
    }
}

fn refine(plan: &mut Plan, offer: &Offer) {
    plan.time = offer.time_seconds.and_then(time_from_seconds).or(plan.time);
    plan.omit = offer.omit_seconds.and_then(time_from_seconds).unwrap_or(plan.omit);
    plan.interval =
        offer.interval_seconds.and_then(time_from_seconds).map(|i| i.max(Plan::MIN_INTERVAL));
    plan.rate_bits_per_second =
        offer.rate_bits_per_second.filter(|rate| *rate > 0).or(plan.rate_bits_per_second);
    plan.copy = offer.copy;
    plan.exclusive = offer.exclusive;
    plan.part_of = offer.part_of;
    plan.max_outage = offer.max_outage_seconds.and_then(time_from_seconds);
}

fn take_transactions(plan: &mut Plan, asked: TransactionOffer) -> Result<(), String> {
    (plan.workload, plan.per_second) = (asked.workload, asked.per_second);
    plan.request_bytes = Some(asked.request_bytes);
    plan.response_bytes = Some(asked.response_bytes);
    (plan.length_bytes, plan.no_delay) = (None, false);
    model::settings::validate(&Target::default(), plan).map_err(|error| error.to_string())
}

/// Drops what does not apply, as iperf3 would ignore it, and checks the length. Only goodput
/// says whether that is fixed.
fn settle(plan: &mut Plan, fixed_length: Option<bool>) -> Result<(), String> {
    const DEFAULT_DATAGRAM_BYTES: u32 = 1460;
    if plan.amount_bytes().is_some() {
        plan.time = None;
    }
    if plan.is_udp() {
        (plan.mss_bytes, plan.congestion, plan.no_delay) = (None, None, false);
        if !Plan::DATAGRAM_BYTES.contains(plan.length_bytes.get_or_insert(DEFAULT_DATAGRAM_BYTES)) {
            return Err("a datagram must be from 16 to 65507 bytes".into());
        }
    } else {
        plan.dont_fragment = false;
        // iperf3 always names a length. Its default says nothing of what the user wants.
        let usual = plan.usual_block_bytes();
        plan.length_bytes =
            plan.length_bytes.filter(|bytes| fixed_length.unwrap_or(*bytes != usual));
    }
    if plan.is_sctp() {
        (plan.congestion, plan.fq_rate_bits_per_second) = (None, None);
        plan.mss_bytes.take_if(|bytes| *bytes < Plan::MIN_SCTP_SEGMENT_BYTES);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_reaches_a_goodput_server_exactly_and_iperf3_in_whole_numbers() {
        let plan = Plan {
            transport: Transport::Udp,
            direction: Directions::Duplex,
            time: Some(Duration::from_millis(1500)),
            omit: Duration::from_millis(200),
            streams: 3,
            rate_bits_per_second: Some(100),
            length_bytes: Some(64),
            tos: Some(184),
            ..Plan::default()
        };
        let sent = Parameters::offering(&plan, Extras::default(), None).to_json();
        assert_eq!(Parameters::from_json(&sent).unwrap().plan, plan);
        assert_eq!([&sent["time"], &sent["omit"], &sent["bandwidth"]], [2, 1, 33]);
        assert!(["reverse", "tcp", "nodelay", "burst"].iter().all(|off| sent.get(off).is_none()));
    }

    #[test]
    fn sctp_is_asked_for_as_iperf3_does_with_its_own_block_size() {
        let plan = Plan { transport: Transport::Sctp, blocks: Some(2), ..Plan::default() };
        let sent = Parameters::offering(&plan, Extras::default(), None).to_json();
        assert_eq!((&sent["sctp"], &sent["len"]), (&json!(true), &json!(65_536)));
        assert!(["tcp", "udp", "zerocopy"].iter().all(|off| sent.get(off).is_none()));
        assert_eq!(Parameters::from_json(&sent).unwrap().plan, plan);
        assert_eq!(plan.amount_bytes(), Some(131_072));
    }

    #[test]
    fn presence_alone_switches_on_and_names_have_no_case() {
        let plan =
            Parameters::from_json(&json!({"REVERSE": false, "Parallel": 2.0, "bandwidth": 5}))
                .unwrap()
                .plan;
        assert_eq!(
            (plan.direction, plan.streams, plan.rate_bits_per_second),
            (Directions::Down, 2, Some(10))
        );
        assert_eq!(plan.time, Some(Plan::DEFAULT_TIME));
    }

    #[test]
    fn impossible_values_are_refused_by_name() {
        for (parameters, word) in [
            (json!([]), "object"),
            (json!({"parallel": 0}), "stream"),
            (json!({"time": -1}), "'time'"),
            (json!({"len": "big"}), "'len'"),
            (json!({"udp": true, "len": 4}), "datagram"),
        ] {
            assert!(Parameters::from_json(&parameters).unwrap_err().contains(word), "{parameters}");
        }
    }
}
