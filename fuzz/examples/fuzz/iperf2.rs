//! What an iperf2 peer can send.

use crate::{Target, piece_bytes};
use wire::iperf2::*;

pub const TARGETS: &[Target] = &[
    Target { name: "iperf2-stream", check: stream, seeds: openings },
    Target { name: "iperf2-datagram", check: datagram, seeds: datagrams },
];

fn openings() -> Vec<Vec<u8>> {
    let mut block = filler(200);
    BlockWriter::new(Stamp::default()).stamp(&mut block, Stamp::default());
    let mut bounce = filler(100);
    Bounce::default().write(&mut bounce);
    vec![Header::default().encode_tcp(), filler(64), block, bounce]
}

/// A decoder never waits for bytes that it has, or for more than its limit.
fn stream(input: &[u8]) {
    if let TcpOpening::Needs(bytes) = TcpOpening::decode(input) {
        assert!(bytes > input.len() && bytes <= TcpOpening::MAX_BYTES);
    }
    if let TcpReply::Needs(bytes) = TcpReply::decode(input) {
        assert!(bytes > input.len() && bytes <= Reply::MAX_BYTES);
    }
    if let Some(bounce) = Bounce::decode(input) {
        let mut echo = input.to_vec();
        bounce.write(&mut echo);
        assert_eq!(Bounce::decode(&echo), Some(bounce));
    }
    let blocks = |piece_bytes| {
        let (mut reader, mut found) = (BlockReader::default(), Vec::new());
        input.chunks(piece_bytes).for_each(|piece| reader.feed(piece, |at| found.push(at)));
        found
    };
    assert_eq!(blocks(piece_bytes(input)), blocks(input.len().max(1)));
}

fn datagrams() -> Vec<Vec<u8>> {
    let mut opening = vec![0; 200];
    Header::default().write_to_datagram(&mut opening);
    vec![opening, Report::default().encode(Layout::Wide).to_vec()]
}

/// Whatever is read can be written back, as a server does in its answers.
fn datagram(input: &[u8]) {
    let mut copy = input.to_vec();
    if let Some(opening) = Opening::decode(input) {
        if let Some(prefix) = opening.layout.read(input) {
            opening.layout.write(&mut copy, prefix);
        }
        if let Some(header) = opening.header {
            header.write_to_datagram(&mut copy);
            header.write_to_narrow_datagram(&mut copy);
            assert!(!matches!(TcpOpening::decode(&header.encode_tcp()), TcpOpening::Needs(_)));
        }
    }
    if let Some(reply) = Reply::from_datagram(input) {
        reply.encode();
    }
    if let Some((report, _)) = Report::decode(input) {
        let again = Report::decode(&report.encode(Layout::Wide)).expect("our own report");
        assert_eq!(again.0.total, report.total);
    }
}
