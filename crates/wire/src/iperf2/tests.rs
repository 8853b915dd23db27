//! Each release's layout, from bytes written out word by word.

use super::*;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use std::time::Duration;

const TEN_SECONDS: u32 = -1000i32 as u32;
const FILLER: u32 = 0x3031_3233;

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// `front`, then filler up to the size of an ordinary datagram.
fn datagram(front: &[u32]) -> Vec<u8> {
    let mut bytes = filler(1470);
    bytes.splice(..4 * front.len(), words(front));
    bytes
}

fn tcp(bytes: &[u8]) -> (Header, usize, bool) {
    match TcpOpening::decode(bytes) {
        TcpOpening::Header { header, bytes, acked } => (header, bytes, acked),
        other => panic!("{other:?}"),
    }
}

fn current(flags: u32, upper: u32) -> Vec<u32> {
    let version = [0x0002_0001, 0x0008_0003];
    [&[flags, 2, 5002, 0, 0, TEN_SECONDS, 0, 0, upper << 16], &version[..], &[0x10, 7, 1 << 8, 0]]
        .concat()
}

#[test]
fn a_2_0_5_header_is_24_bytes_with_a_window() {
    for (flags, mode) in [(0, Mode::Upload), (1 << 31, Mode::Tradeoff), (0x8000_0001, Mode::Dual)] {
        let (header, bytes, acked) = tcp(&words(&[flags, 3, 5001, 8192, 65536, TEN_SECONDS]));
        let expected = Header {
            mode,
            streams: Some(3),
            port: 5001,
            length_bytes: Some(8192),
            window_bytes: Some(65536),
            amount: Some(Amount::Time(Duration::from_secs(10))),
            ..Header::default()
        };
        assert_eq!((header, bytes, acked), (expected, 24, false));
    }
}

#[test]
fn filler_in_a_2_0_13_header_is_not_read_as_a_setting() {
    let (tradeoff, ..) = tcp(&datagram(&[0x8800_0000, 1, 5001, 0, FILLER, 4096]));
    assert_eq!((tradeoff.amount, tradeoff.window_bytes), (Some(Amount::Bytes(4096)), None));
    let base = [0xC800_0001, 1, 5001, 0, FILLER, TEN_SECONDS];
    let extended = |flags| [1, 28, flags, 0x0002_0000, 0x000D_0003, 0, 1000];
    let (dual, bytes, acked) = tcp(&datagram(&[&base[..], &extended(0)].concat()));
    assert_eq!((dual.mode, dual.rate_bits_per_second), (Mode::Dual, Some(1000)));
    assert_eq!((Version::program(dual.version).as_str(), bytes, acked), ("iperf 2.0.13", 60, true));
    let (by_packets, ..) = tcp(&datagram(&[&base[..], &extended(1)].concat()));
    assert_eq!(by_packets.rate_bits_per_second, Some(1000 * 1470 * 8));
}

#[test]
fn a_2_0_13_version_check_is_acked_although_its_fields_are_filler() {
    let base = [0x4800_0000, FILLER, FILLER, FILLER, FILLER, FILLER];
    let bytes = datagram(&[&base[..], &[1, 28, 0, 0x0002_0000, 0x000D_0003]].concat());
    let (header, bytes, acked) = tcp(&bytes);
    assert_eq!((header.mode, header.amount, bytes, acked), (Mode::Upload, None, 60, true));
}

#[test]
fn the_modes_of_2_1_and_which_of_them_are_acked() {
    for (flags, upper, mode, acked) in [
        (0x4001_0078, 0, Mode::Upload, true),
        (0xC001_0078, 0, Mode::Tradeoff, true),
        (0xC001_0079, 0, Mode::Dual, true),
        (0x4401_0078, 0x0400, Mode::Reverse, false),
        (0x4401_0078, 0x0800, Mode::FullDuplex, false),
        (0x4601_0078, 0, Mode::Upload, true),
    ] {
        let bytes = words(&current(flags, upper));
        let (header, length, is_acked) = tcp(&bytes);
        assert_eq!((header.mode, length, is_acked), (mode, 60, acked));
        assert_eq!((header.tos, header.rate_bits_per_second), (Some(0x10), Some((1 << 32) + 7)));
        assert_eq!(header.encode_tcp(), bytes);
        assert_eq!(TcpOpening::decode(&bytes[..59]), TcpOpening::Needs(60));
    }
}

#[test]
fn a_2_2_header_may_name_a_congestion_control_and_borrow_the_connect_back_flag() {
    let mut fields = current(0xC001_0000 | 119 << 1, 0);
    (fields[1], fields[8]) = (0x8010_0002, 0x8000);
    let mut bytes = words(&fields);
    bytes.resize(112, 0);
    bytes.extend(b"\0\x05cubic");
    let (header, length, _) = tcp(&bytes);
    assert_eq!((header.mode, header.streams, length), (Mode::Upload, Some(2), 119));
    assert_eq!(header.congestion.as_deref(), Some("cubic"));
}

#[test]
fn payload_is_never_a_header() {
    let far_port = words(&[1 << 31, 1, 70_000, 0, 0, 1]);
    for bytes in [filler(64), vec![0; 64], vec![0xFF; 64], datagram(&[0x0800_0000]), far_port] {
        assert_eq!(TcpOpening::decode(&bytes), TcpOpening::Data);
    }
}

#[test]
fn each_release_s_first_datagram_gives_its_layout_and_numbering() {
    let header = current(0x4801_0098, 0);
    for (front, layout, from_one) in [
        (vec![1, 9, 9, 0, 1, 5001, 0, 1 << 20, TEN_SECONDS], Layout::Narrow, false),
        (vec![1, 9, 9], Layout::Narrow, false),
        (vec![1, 9, 9, 0, 0x0800_0000], Layout::Wide, false),
        ([&[1, 9, 9, 0], &header[..]].concat(), Layout::Wide, true),
        (vec![1, 9, 9, 0], Layout::Wide, true),
        (vec![0, 9, 9, 0], Layout::Wide, false),
    ] {
        let opening = Opening::decode(&datagram(&front)).unwrap();
        assert_eq!((opening.layout, opening.numbers_from_one), (layout, from_one), "{front:x?}");
    }
}

#[test]
fn a_2_0_13_request_for_an_ack_has_filler_in_its_id() {
    let front = [0, 9, 9, 0x3233_3435, 0xC800_0001, 1, 5002, 0, FILLER, TEN_SECONDS];
    let opening = Opening::decode(&datagram(&front)).unwrap();
    assert_eq!((opening.layout, opening.prefix.id), (Layout::Wide, DatagramId::Data(0)));
    assert_eq!(opening.header.unwrap().mode, Mode::Dual);
}

#[test]
fn a_2_0_5_datagram_has_its_header_and_rate_at_12() {
    let bytes = datagram(&[0, 9, 9, 0x8000_0001, 1, 5002, 0, 2_000_000, TEN_SECONDS]);
    let header = Opening::decode(&bytes).unwrap().header.unwrap();
    assert_eq!((header.mode, header.port), (Mode::Dual, 5002));
    assert_eq!(header.rate_bits_per_second, Some(2_000_000));
    let mut written = datagram(&[0, 9, 9]);
    header.write_to_narrow_datagram(&mut written);
    assert_eq!(written, bytes);
}

#[test]
fn a_negative_id_is_final_only_in_the_layout_s_own_width() {
    let bytes = datagram(&[-90i32 as u32, 9, 9, 0]);
    assert_eq!(Layout::Narrow.read(&bytes).unwrap().id, DatagramId::Final(90));
    assert_eq!(Layout::Wide.read(&bytes).unwrap().id, DatagramId::Data((1 << 32) - 90));
    let wide = Opening::decode(&datagram(&[-90i32 as u32, 9, 9, u32::MAX])).unwrap();
    assert_eq!((wide.layout, wide.prefix.id), (Layout::Wide, DatagramId::Final(90)));
}

#[test]
fn a_plain_datagram_of_ours_claims_no_extension_but_is_recognised() {
    let mut bytes = datagram(&[5, 9, 9, 0]);
    Header { version: Some(Version::GOODPUT), ..Header::default() }.write_to_datagram(&mut bytes);
    assert_eq!(bytes[16..20], [8, 0, 0, 0]);
    let opening = Opening::decode(&bytes).unwrap();
    assert!(!opening.numbers_from_one);
    assert_eq!(Version::program(opening.header.unwrap().version), "goodput");
}

#[test]
fn a_connect_back_of_ours_asks_2_0_5_for_one_connection_and_tells_goodput_the_count() {
    let (version, streams) = (Some(Version::GOODPUT), Some(4));
    let bytes = Header { mode: Mode::Dual, version, streams, ..Header::default() }.encode_tcp();
    assert_eq!((&bytes[4..8], tcp(&bytes).0.streams), (&[0, 0, 0, 1][..], streams));
}

#[test]
fn the_trip_start_of_a_datagram_is_at_112() {
    let start = Stamp { seconds: 77, micros: 88 };
    let header = Header { trip_start: Some(start), streams: Some(1), ..Header::default() };
    let mut bytes = datagram(&[0, 9, 9, 0]);
    header.write_to_datagram(&mut bytes);
    assert_eq!(bytes[112..120], words(&[77, 88]));
    assert_eq!(Opening::decode(&bytes).unwrap().header, Some(header));
}

#[test]
fn reports_are_found_where_each_release_puts_them() {
    let counts = [1, 2, 3, 400_000, 5, 6, 90, 0, 250];
    let last = -90i32 as u32;
    for (front, reporter) in [
        (vec![last, 9, 9, 0x8000_0000], Reporter::Narrow),
        (vec![last, 9, 9, u32::MAX, 0x8000_0000], Reporter::Echoing),
        (vec![0, 0, 0, 0, 0x8000_0000], Reporter::Current),
    ] {
        let expected = Report {
            bytes: (1 << 32) + 2,
            duration: Duration::from_millis(3400),
            lost: 5,
            out_of_order: 6,
            total: 90,
            jitter: Duration::from_micros(250),
            transit: None,
        };
        let bytes = datagram(&[&front[..], &counts].concat());
        assert_eq!(Report::decode(&bytes), Some((expected.clone(), reporter)));
        assert_eq!(
            expected.encode(Layout::Narrow)[12..52],
            words(&[&[1 << 31], &counts[..]].concat())
        );
    }
}

#[test]
fn a_report_carries_counts_past_32_bits_and_a_negative_transit() {
    let mut transit = Transit::default();
    [-1.5, -1.499, -1.498].into_iter().for_each(|seconds| transit.add(seconds));
    let report =
        Report { total: 5 << 32, lost: 1 << 32, transit: Some(transit), ..Report::default() };
    let (read, reporter) = Report::decode(&report.encode(Layout::Wide)).unwrap();
    assert_eq!((read.total, read.lost, reporter), (5 << 32, 1 << 32, Reporter::Goodput));
    let transit = read.transit.unwrap();
    assert!((transit.mean + 1.499).abs() < 1e-6 && (transit.deviation() - 0.001).abs() < 1e-6);
}

#[test]
fn an_ack_is_told_from_data_and_a_refusal_is_tamed() {
    let ack = words(&[2, 28, 0, 0x0002_0000, 0x000D_0003, 0, 0]);
    let reply = Reply::from_datagram(&ack).unwrap();
    assert_eq!(reply.encode(), ack);
    assert_eq!(TcpReply::decode(&ack[..9]), TcpReply::Needs(28));
    assert_eq!(TcpReply::decode(b"0"), TcpReply::Data);
    assert_eq!(Reply::from_datagram(&datagram(&[2, 28])), None);
    let refusal = Reply::Refusal("busy\x1b".into()).encode();
    assert_eq!(Reply::from_datagram(&refusal), Some(Reply::Refusal("busy ".into())));
}

#[test]
fn a_bounceback_request_has_its_fields_where_2_1_8_reads_them() {
    let bytes = words(&[0x0080_0000, 100, 3, 0xA000_0010, 0, 1, 2, 3, 4, 5, 6, 500, 0, 0, 0, 0]);
    assert_eq!(TcpOpening::decode(&bytes), TcpOpening::Bounceback);
    let bounce = Bounce::decode(&bytes).unwrap();
    assert_eq!((bounce.bytes, bounce.tos, bounce.quick_ack), (100, Some(0x10), true));
    assert_eq!(bounce.hold, Duration::from_micros(500));
    let mut written = [0; 64];
    bounce.write(&mut written);
    assert_eq!(written[..], bytes);
}

/// Words that reach the deeper branches far more often than random ones do.
fn likely_bytes() -> impl Strategy<Value = Vec<u8>> {
    let known =
        [0, 1, 2, 28, 0x0080_0000, 0x4401_00FE, 0xC801_01FE, 1 << 31, 0x0E10_8000, u32::MAX];
    let word = prop_oneof![3 => proptest::sample::select(known.to_vec()), 1 => any::<u32>()];
    (vec(word, 0..70), 0..4usize).prop_map(|(all, cut)| {
        let bytes = words(&all);
        bytes[..bytes.len().saturating_sub(cut)].to_vec()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_bytes_make_a_codec_panic_or_ask_for_what_it_has(mut bytes in likely_bytes()) {
        if let TcpOpening::Needs(more) = TcpOpening::decode(&bytes) {
            prop_assert!(more > bytes.len() && more <= TcpOpening::MAX_BYTES);
        }
        if let TcpReply::Needs(more) = TcpReply::decode(&bytes) {
            prop_assert!(more > bytes.len() && more <= Reply::MAX_BYTES);
        }
        BlockReader::default().feed(&bytes, drop);
        if let Some((report, _)) = Report::decode(&bytes) {
            prop_assert_eq!(Report::decode(&report.encode(Layout::Wide)).unwrap().0.total, report.total);
        }
        if let Some(bounce) = Bounce::decode(&bytes) {
            bounce.write(&mut bytes);
            prop_assert_eq!(Bounce::decode(&bytes), Some(bounce));
        }
        if let Some(header) = Opening::decode(&bytes).and_then(|opening| opening.header) {
            header.write_to_datagram(&mut bytes);
            prop_assert_eq!(tcp(&header.encode_tcp()).0.mode, header.mode);
        }
    }

    #[test]
    fn blocks_are_found_however_the_stream_is_cut(sizes in vec(92..400usize, 0..8), cut in 1..500usize) {
        let mut writer = BlockWriter::new(Stamp::default());
        let mut stream = Vec::new();
        for size in &sizes {
            let mut block = filler(*size);
            writer.stamp(&mut block, Stamp { seconds: *size as u32, micros: 0 });
            stream.extend(block);
        }
        let (mut reader, mut found) = (BlockReader::default(), Vec::new());
        for part in stream.chunks(cut) {
            reader.feed(part, |block| found.push(block.written.seconds as usize));
        }
        prop_assert_eq!(found, sizes);
    }
}
