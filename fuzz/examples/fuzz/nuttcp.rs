//! What a nuttcp peer can send.

use crate::{Target, piece_bytes};
use model::{Cpu, Direction, Role};
use std::time::Duration;
use wire::nuttcp::*;

pub const TARGETS: &[Target] = &[
    Target { name: "nuttcp-server", check: server, seeds: requests },
    Target { name: "nuttcp-client", check: client, seeds: answers },
    Target { name: "nuttcp-datagram", check: datagrams, seeds: stamped },
];

fn udp() -> Params {
    let interval = Some(Duration::from_secs(1));
    Params { udp: true, buffer_bytes: 32, interval, ..Params::default() }
}

fn requests() -> Vec<Vec<u8>> {
    [Params::default(), udp()].map(|params| (greeting() + &params.line()).into_bytes()).into()
}

/// Whatever parameters a server accepts, it can describe, and would write back alike.
fn server(input: &[u8]) {
    let mut control = Decoder::new(Role::Server);
    for piece in input.chunks(piece_bytes(input)) {
        control.push(piece);
        while let Some(message) = control.pop().transpose() {
            match message {
                Ok(Message::Params(params)) => {
                    assert_eq!(Params::parse(&params.line()).as_ref(), Ok(&params));
                    assert_eq!(params.ports().len(), params.plan().streams as usize);
                    LineFormatter::new(&params, Role::Server, None)
                        .settings(&params, [0; 4].into());
                }
                Ok(_) => {}
                Err(error) => return assert_eq!(refusal(&error.to_string()).lines().count(), 3),
            }
        }
    }
}

fn answers() -> Vec<Vec<u8>> {
    let answer = |parse| {
        let mut params = Params { direction: Direction::Down, ..udp() };
        params.format.set(Format::PARSE, parse);
        let server = LineFormatter::new(&params, Role::Server, None);
        let transfer = Transfer { bytes: 1 << 20, seconds: 1.5 };
        let loss = Some(Loss { lost: 1, sent: 9 });
        let span = Span { bytes: 1 << 20, seconds: 1.0, loss, ..Span::default() };
        [
            greeting() + &acceptance(&params),
            Span::default().line_for(&span, params.format, 32) + "\nDONE\n",
            server.connection([0; 4].into(), Some(1448), params.interval) + &server.windows(1, 2),
            server.transfer(transfer)
                + &server.retransmits(1, None)
                + &server.cpu(&Cpu::default(), 1.0),
            server.exact(transfer, Some(1), Some(1)) + &server.warning("w") + &server.error("e"),
        ]
        .concat()
    };
    [answer(false), answer(true), greeting() + &refusal("busy")].map(String::into_bytes).into()
}

/// No report yields a rate that is not a number, or text that could drive a terminal.
fn client(input: &[u8]) {
    let (mut control, mut report) = (Decoder::new(Role::Client), Report::default());
    let mut total = Span::default();
    'reading: for piece in input.chunks(piece_bytes(input)) {
        control.push(piece);
        while let Some(message) = control.pop().transpose() {
            match message {
                Ok(Message::Interval(IntervalLine { bytes, seconds, loss, .. })) => {
                    assert!(model::units::rate_of(bytes, seconds).is_finite() && seconds >= 0.0);
                    assert!(loss.is_none_or(|loss| loss.percent() <= 100.0));
                    total.line_for(
                        &Span { bytes, seconds, loss, ..Span::default() },
                        Format::SENT_TOO,
                        9,
                    );
                }
                Ok(Message::Text(line)) => {
                    assert!(!line.contains(char::is_control));
                    report.absorb(line);
                }
                Ok(_) => {}
                Err(_) => break 'reading,
            }
        }
    }
    if let Some((transfer, _)) = report.transfer(Some(1 << 20), 1024) {
        assert!(transfer.seconds.is_finite() && transfer.seconds >= 0.0);
        assert!(model::units::rate_of(transfer.bytes, transfer.seconds).is_finite());
    }
}

fn stamped() -> Vec<Vec<u8>> {
    let mut datagram = vec![0; 32];
    stamp(&mut datagram, 32);
    vec![[&datagram[..], &datagram, &Marker::End.bytes()].concat()]
}

fn datagrams(input: &[u8]) {
    let mut reader = StampReader::new(&udp());
    for datagram in input.chunks(32) {
        if let Datagram::Marker(marker) = reader.read(datagram, datagram.len()) {
            assert!(marker.bytes() == datagram && is_datagram_start(datagram));
        }
    }
}
