//! Each rule against made-up traffic: it passes a true report and catches a false one.

use super::*;
use crate::comparison::{
    Case,
    frame::{Frame, Transport},
    recorder::Recording,
    traffic::Traffic,
};
use model::Direction::{self, Down, Up};

/// Of payload, on a link that carries 1,000 full frames a second.
const LINK: f64 = 1448.0 * 8000.0;
const SEGMENT: u32 = 1448;

struct Upload(Trial);

impl Upload {
    fn new(plan: &str) -> Self {
        let case = Case::parse(&format!(
            "path = {{rate = '12112k'}}\nplan = {{streams = 1, seconds = 2, {plan}}}\n\
             ends = {{protocol = 'iperf2', client = 'native', server = 'native'}}"
        ));
        let case = case.unwrap();
        Self(Trial {
            scenario: case.scenario(),
            case,
            recording: Recording { traffic: Traffic::new(Protocol::Iperf2), missed_frames: 0 },
            client: Some(crate::run(&mut crate::command("true"))),
            client_seconds: 2.1,
            lag_seconds: 0.0,
            reports: [None, None],
            server_died: false,
            server_residue: None,
            stopped_at: None,
            router_drops: 0,
            relay_drops: 0,
            socket_drops: [0; 2],
            transcript: String::new(),
        })
    }

    /// Each item is a millisecond, and the number of the segment that arrives in it.
    fn tcp(arrivals: impl Iterator<Item = (u32, u32)>) -> Self {
        let (mut upload, mut next) = (Self::new("udp = false"), 0);
        for (millisecond, number) in arrivals {
            next = next.max(number + 1);
            let data =
                Transport::Tcp { sequence: number * SEGMENT, acknowledgment: None, syn: false };
            let ack =
                Transport::Tcp { sequence: 0, acknowledgment: Some(next * SEGMENT), syn: false };
            upload.see(Role::Client, Up, millisecond, data);
            upload.see(Role::Server, Up, millisecond, data);
            upload.see(Role::Server, Down, millisecond, ack);
        }
        upload
    }

    fn full_link(milliseconds: u32) -> Self {
        Self::tcp((0..milliseconds).zip(0..))
    }

    fn see(&mut self, host: Role, direction: Direction, millisecond: u32, transport: Transport) {
        let mut ends = [1, 2].map(|host| ([10, 0, 0, host], 5001).into());
        ends.rotate_left(direction as usize);
        let payload_bytes = if direction == Up { SEGMENT.into() } else { 0 };
        let [source, destination] = ends;
        let frame = Frame {
            source,
            destination,
            payload_bytes,
            packets: 1,
            wire_bytes: payload_bytes + 66,
            transport,
        };
        self.0.recording.traffic.add(host, direction, f64::from(millisecond) / 1e3, &frame);
    }

    fn broken_by(&mut self, figure: Figure) -> Vec<Rule> {
        self.0.reports[0] = Some(Report { figures: vec![figure], ..Report::default() });
        check(&self.0, true, 0.0).violations.iter().map(|violation| violation.rule).collect()
    }
}

fn rate(share_of_link: f64) -> Figure {
    Figure::new(Up, share_of_link * LINK, Basis::Receiver, 2.0)
}

#[test]
fn a_rate_must_be_within_three_percent_and_fit_the_link() {
    let mut upload = Upload::full_link(2000);
    assert_eq!(upload.broken_by(rate(0.975)), []);
    assert_eq!(upload.broken_by(rate(0.965)), [Rule::Rate]);
    assert_eq!(upload.broken_by(rate(1.02)), [Rule::Capacity]);
    assert_eq!(upload.broken_by(rate(0.0)), [Rule::Rate, Rule::Completion, Rule::ExitCode]);
}

#[test]
fn a_straggler_does_not_lower_the_truth() {
    let mut upload = Upload::tcp((0..2000).chain([3000]).zip(0..));
    assert_eq!(upload.broken_by(rate(1.0)), []);
    assert_eq!(upload.broken_by(rate(2.0 / 3.0)), [Rule::Rate]);
}

#[test]
fn a_queue_that_drains_may_be_counted_or_not() {
    let mut upload = Upload::tcp((0..2000).step_by(2).chain(2000..3000).zip(0..));
    assert_eq!(upload.broken_by(rate(0.5)), []);
    assert_eq!(upload.broken_by(rate(2.0 / 3.0)), []);
    assert_eq!(upload.broken_by(rate(1.0)), [Rule::Rate]);
}

#[test]
fn a_retransmitted_segment_counts_once() {
    let mut upload = Upload::tcp((0..2000).map(|millisecond| (millisecond, millisecond / 2)));
    assert_eq!(upload.broken_by(rate(0.5)), []);
    assert_eq!(
        upload.broken_by(Figure { bytes: Some(2000 * 1448), ..rate(1.0) }),
        [Rule::Rate, Rule::Bytes]
    );
}

#[test]
fn intervals_must_agree() {
    let figure = Figure { intervals: Some((0.9 * LINK, Basis::Receiver)), ..rate(1.0) };
    assert_eq!(Upload::full_link(2000).broken_by(figure), [Rule::Intervals]);
}

#[test]
fn loss_must_be_exact() {
    let mut upload = Upload::new("udp = true");
    for millisecond in 0..2000 {
        upload.see(Role::Client, Up, millisecond, Transport::Udp { first_byte: 0 });
        if millisecond < 1990 {
            upload.see(Role::Server, Up, millisecond, Transport::Udp { first_byte: 0 });
        }
    }
    for (lost, broken) in [
        (Some(10), &[][..]),
        (Some(9), &[Rule::Loss]),
        (Some(11), &[Rule::Loss]),
        (None, &[Rule::Loss]),
    ] {
        assert_eq!(upload.broken_by(Figure { lost_datagrams: lost, ..rate(1.0) }), broken);
    }
}

#[test]
fn a_late_end_and_a_busy_server_are_caught() {
    let mut upload = Upload::full_link(2000);
    upload.0.client_seconds = 6.0;
    upload.0.server_residue = Some("a thread".into());
    assert_eq!(upload.broken_by(rate(1.0)), [Rule::Time, Rule::IdleServer]);
}
