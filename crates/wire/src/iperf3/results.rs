//! What each end reports when a test is over, to and from a [`Side`].

use super::{
    extension::{self, Report},
    json::{self, Fields},
    message::compact,
};
use model::{Cpu, DatagramsReceived, DatagramsSent, Plan, Side, StreamCount, TcpStats};
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq)]
pub enum ServerOutput {
    Text(String),
    Json(Value),
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Results {
    pub cpu: Option<Cpu>,
    /// Whether this end sends and counts retransmits; `None` if it only receives.
    pub has_retransmits: Option<bool>,
    pub congestion: Option<String>,
    pub streams: Vec<StreamResults>,
    pub server_output: Option<ServerOutput>,
    pub report: Option<Report>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct StreamResults {
    pub id: u32,
    /// Without the warm-up.
    pub bytes: u64,
    pub retransmits: Option<u64>,
    pub jitter_seconds: f64,
    /// With the warm-up, like `packets`.
    pub lost: u64,
    /// Sent, or the highest number received.
    pub packets: u64,
    /// Of `lost` and `packets`, the warm-up's share. iperf3 says it from 3.14.
    pub omitted: Option<(u64, u64)>,
    pub seconds: Option<f64>,
}

impl StreamResults {
    pub fn of_sender(count: &StreamCount) -> Self {
        let sent = count.sent.unwrap_or_default();
        Self {
            id: count.id,
            bytes: count.bytes,
            retransmits: count.tcp.as_ref().and_then(|tcp| tcp.retransmits),
            packets: sent.datagrams + sent.omitted,
            omitted: Some((0, sent.omitted)),
            seconds: Some(count.seconds),
            ..Self::default()
        }
    }

    /// Given how many datagrams were `sent` in all, the loss includes the tail.
    pub fn of_receiver(count: &StreamCount, sent: Option<u64>) -> Self {
        let received = count.received.unwrap_or_default();
        let omitted = received.omitted.unwrap_or(0);
        let accounted = omitted.saturating_add(received.datagrams);
        let packets = accounted
            .saturating_add(received.missing.unwrap_or(0))
            .max(sent.filter(|_| count.received.is_some()).unwrap_or(0));
        Self {
            id: count.id,
            bytes: count.bytes,
            retransmits: None,
            jitter_seconds: received
                .jitter_seconds
                .or(received.batch_jitter_seconds)
                .unwrap_or(0.0),
            // The warm-up's loss is left out here, because iperf3 before 3.14 cannot subtract it.
            lost: packets - accounted,
            packets,
            omitted: Some((0, omitted)),
            seconds: Some(count.seconds),
        }
    }

    fn count(&self, own: &StreamCount) -> StreamCount {
        let seconds = self.seconds.filter(|seconds| *seconds > 0.0).unwrap_or(own.seconds);
        StreamCount { id: self.id, bytes: self.bytes, seconds, ..StreamCount::default() }
    }

    /// A sender's results, beside this end's `own` count as the receiver.
    fn as_sender(
        &self,
        own: &StreamCount,
        plan: &Plan,
        congestion: Option<&String>,
    ) -> StreamCount {
        let omitted = self
            .omitted
            .map_or(own.received.and_then(|own| own.omitted).unwrap_or(0), |(_, packets)| packets);
        StreamCount {
            tcp: (!plan.is_udp()).then(|| TcpStats {
                retransmits: self.retransmits,
                congestion: congestion.cloned(),
                ..TcpStats::default()
            }),
            sent: plan.is_udp().then(|| DatagramsSent {
                datagrams: self.packets.saturating_sub(omitted),
                omitted,
                dropped: None,
                datagram_bytes: plan.length_bytes,
            }),
            ..self.count(own)
        }
    }

    /// A receiver's results, beside this end's `own` count as the sender.
    fn as_receiver(&self, own: &StreamCount, plan: &Plan, rtt_seconds: f64) -> StreamCount {
        let Some(sent) = own.sent else { return self.count(own) };
        let length = u64::from(plan.block_bytes());
        let all_sent = sent.datagrams + sent.omitted;
        let all_received = self.packets.saturating_sub(self.lost).min(all_sent);
        let (datagrams, omitted) = match self.omitted {
            _ if plan.omit.is_zero() => (all_received, 0),
            Some((lost, packets)) => {
                (all_received.saturating_sub(packets.saturating_sub(lost)), packets)
            }
            // Only its bytes leave the warm-up out. Its warm-up ended a round trip's worth of
            // datagrams before ours, and the loss cannot exceed that of the whole test.
            None => {
                let datagrams = (self.bytes / length).min(all_received);
                let in_flight =
                    (sent.datagrams as f64 * rtt_seconds / own.seconds.max(1e-3)) as u64;
                let lost = sent
                    .datagrams
                    .saturating_add(in_flight)
                    .saturating_sub(datagrams)
                    .min(all_sent - all_received);
                (datagrams, all_sent - datagrams - lost)
            }
        };
        let received = DatagramsReceived {
            datagrams,
            omitted: Some(omitted),
            jitter_seconds: (datagrams > 1).then_some(self.jitter_seconds),
            ..DatagramsReceived::default()
        };
        StreamCount {
            bytes: self.bytes.min(datagrams.saturating_mul(length)),
            received: Some(received),
            ..self.count(own)
        }
    }
}

impl Results {
    pub fn stream(&self, id: u32) -> Option<&StreamResults> {
        self.streams.iter().find(|stream| stream.id == id)
    }

    /// What the far end sent on the streams that `own` received. `None` if one is missing.
    pub fn sender_side(&self, own: &Side, plan: &Plan) -> Option<Side> {
        match &self.report {
            Some(report) => report.sent.clone().filter(|side| has_same_streams(side, own)),
            None => {
                self.side(own, |stream, own| stream.as_sender(own, plan, self.congestion.as_ref()))
            }
        }
    }

    /// What the far end received on the streams that `own` sent.
    pub fn receiver_side(&self, own: &Side, plan: &Plan, rtt_seconds: f64) -> Option<Side> {
        match &self.report {
            Some(report) => report.received.clone().filter(|side| has_same_streams(side, own)),
            None => self.side(own, |stream, own| stream.as_receiver(own, plan, rtt_seconds)),
        }
    }

    fn side(
        &self,
        own: &Side,
        convert: impl Fn(&StreamResults, &StreamCount) -> StreamCount,
    ) -> Option<Side> {
        let streams = own.streams.iter().map(|own| Some(convert(self.stream(own.id)?, own)));
        let streams: Vec<_> = streams.collect::<Option<_>>()?;
        Some(Side {
            seconds: streams.iter().map(|stream| stream.seconds).fold(0.0, f64::max),
            streams,
            ..Side::default()
        })
    }

    pub(super) fn to_json(&self) -> Value {
        let known = |count: Option<u64>| count.map_or(json!(-1), Value::from);
        let stream = |stream: &StreamResults| {
            // Without this pair, iperf3 3.21 shows no loss even where nothing was omitted.
            let (omitted_errors, omitted_packets) = stream.omitted.unwrap_or_default();
            json!({
                "id": stream.id, "bytes": stream.bytes, "retransmits": known(stream.retransmits),
                "jitter": stream.jitter_seconds, "errors": stream.lost, "omitted_errors": omitted_errors,
                "packets": stream.packets, "omitted_packets": omitted_packets,
                "start_time": 0, "end_time": stream.seconds.unwrap_or(0.0),
            })
        };
        // iperf3 requires the CPU figures and has no way to say "unknown".
        let cpu = self.cpu.unwrap_or_default();
        let mut results = json!({
            "cpu_util_total": cpu.total_percent,
            "cpu_util_user": cpu.user_percent.unwrap_or(0.0),
            "cpu_util_system": cpu.system_percent.unwrap_or(0.0),
            "sender_has_retransmits": known(self.has_retransmits.map(u64::from)),
            "streams": self.streams.iter().map(stream).collect::<Vec<_>>(),
        });
        if let Some(congestion) = &self.congestion {
            results["congestion_used"] = json!(congestion);
        }
        match &self.server_output {
            Some(ServerOutput::Text(text)) => results["server_output_text"] = json!(text),
            Some(ServerOutput::Json(value)) => results["server_output_json"] = value.clone(),
            None => {}
        }
        if let Some(report) = &self.report {
            results[extension::KEY] = compact(report);
        }
        results
    }

    pub(super) fn from_json(value: &Value) -> Result<Self, String> {
        let fields = Fields(value);
        let has_retransmits = fields.count("sender_has_retransmits").map(|has| has != 0);
        let stream = |value| {
            let fields = Fields(value);
            Some(StreamResults {
                id: fields.count("id")?.try_into().ok()?,
                bytes: fields.count("bytes")?,
                retransmits: fields.count("retransmits").filter(|_| has_retransmits == Some(true)),
                jitter_seconds: fields.figure("jitter").unwrap_or(0.0),
                lost: fields.count("errors").unwrap_or(0),
                packets: fields.count("packets").unwrap_or(0),
                omitted: fields.count("omitted_errors").zip(fields.count("omitted_packets")),
                seconds: fields
                    .figure("end_time")
                    .map(|end| end - fields.figure("start_time").unwrap_or(0.0)),
            })
        };
        let streams = fields
            .get("streams")
            .and_then(Value::as_array)
            .and_then(|all| all.iter().map(stream).collect());
        let text = fields.get("server_output_text").and_then(Value::as_str);
        let lines = |text: &str| {
            text.split('\n')
                .map(|line| model::text::printable(line, 4096))
                .collect::<Vec<_>>()
                .join("\n")
        };
        Ok(Self {
            cpu: fields.figure("cpu_util_total").filter(|total| *total > 0.0).map(
                |total_percent| Cpu {
                    total_percent,
                    user_percent: fields.figure("cpu_util_user"),
                    system_percent: fields.figure("cpu_util_system"),
                    cores: None,
                },
            ),
            has_retransmits,
            congestion: fields.text("congestion_used", 32),
            streams: streams.ok_or("the results do not list each stream's id and bytes")?,
            server_output: (fields.get("server_output_json").cloned().map(ServerOutput::Json))
                .or(text.map(|text| ServerOutput::Text(lines(text)))),
            report: fields.get(extension::KEY).cloned().map(json::typed).transpose()?,
        })
    }
}

fn has_same_streams(one: &Side, other: &Side) -> bool {
    one.streams.iter().map(|stream| stream.id).eq(other.streams.iter().map(|stream| stream.id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{Flow, Transport, UdpStats};
    use std::time::Duration;

    /// The loss of a test that sent 100 datagrams of warm-up and 200 more, given iperf3's report.
    fn udp_after_warm_up(stream: Value) -> UdpStats {
        let plan = Plan {
            transport: Transport::Udp,
            length_bytes: Some(10),
            omit: Duration::from_secs(1),
            ..Plan::default()
        };
        let sent = Some(DatagramsSent { datagrams: 200, omitted: 100, ..DatagramsSent::default() });
        let own = Side {
            seconds: 2.0,
            streams: vec![StreamCount { id: 1, seconds: 2.0, sent, ..StreamCount::default() }],
            ..Side::default()
        };
        let theirs = Results::from_json(&json!({"streams": [stream]}))
            .unwrap()
            .receiver_side(&own, &plan, 0.0);
        Flow::from_sides(Some(&own), theirs.as_ref()).unwrap().total.udp.unwrap()
    }

    #[test]
    fn minus_one_as_iperf3_3_12_writes_it_means_unknown() {
        let text = r#"{"sender_has_retransmits":18446744073709551615,"streams":[{"id":1,"bytes":1e3,"retransmits":18446744073709551615}]}"#;
        let results = Results::from_json(&serde_json::from_str(text).unwrap()).unwrap();
        assert_eq!(
            (results.has_retransmits, results.streams[0].retransmits, results.streams[0].bytes),
            (None, None, 1000)
        );
    }

    #[test]
    fn the_warm_ups_loss_is_left_out_and_the_tail_counted() {
        let udp = udp_after_warm_up(
            json!({"id": 1, "bytes": 1850, "packets": 295, "errors": 30, "omitted_packets": 100, "omitted_errors": 20}),
        );
        assert_eq!((udp.sent, udp.lost, udp.lost_in_path), (Some(200), Some(15), None));
    }

    #[test]
    fn an_old_servers_other_warm_up_boundary_is_not_loss() {
        let udp = udp_after_warm_up(json!({"id": 1, "bytes": 1970, "packets": 300, "errors": 0}));
        assert_eq!((udp.sent, udp.lost), (Some(197), Some(0)));
    }
}
