//! What an iperf3 peer, or a goodput with the extension, can send; and any first bytes.

use crate::{Target, piece_bytes, texts};
use model::{
    DatagramsReceived, DatagramsSent, Direction, Flow, Interval, Plan, Request, Role, Run, Side,
    StreamCount, TcpStats, Transport,
};
use wire::iperf3::{
    datagram::{Counter, Header},
    extension::{Note, Report, StreamHello},
    login::Login,
    *,
};

pub const TARGETS: &[Target] = &[
    Target { name: "iperf3-control", check: control, seeds: sessions },
    Target { name: "iperf3-json", check: json, seeds: documents },
    Target { name: "first-bytes", check: first_bytes, seeds: openings },
];

const UNTIL_RESULTS: [State; 5] = [
    State::ParamExchange,
    State::CreateStreams,
    State::TestStart,
    State::TestRunning,
    State::ExchangeResults,
];

fn side() -> Side {
    let stream = StreamCount {
        id: 1,
        bytes: 1000,
        omitted_bytes: Some(10),
        seconds: 1.0,
        tcp: Some(TcpStats::default()),
        sent: Some(DatagramsSent { datagrams: 10, omitted: 1, ..DatagramsSent::default() }),
        received: Some(DatagramsReceived { datagrams: 9, ..DatagramsReceived::default() }),
        ..StreamCount::default()
    };
    Side { streams: vec![stream], seconds: 1.0, ..Side::default() }
}

fn messages() -> [Message; 3] {
    let results = Results {
        streams: vec![StreamResults::of_sender(&side().streams[0])],
        report: Some(Report { sent: Some(side()), received: Some(side()), ..Report::default() }),
        ..Results::default()
    };
    let intervals = vec![Interval::default()];
    [
        Message::Parameters(Box::new(Parameters::offering(
            &Plan::default(),
            Extras::default(),
            None,
        ))),
        Message::Note(Note::Intervals { direction: Direction::Up, omitted: false, intervals }),
        Message::Results(Box::new(results)),
    ]
}

fn sessions() -> Vec<Vec<u8>> {
    let [parameters, note, results] = messages().map(|message| message.encode());
    let states = UNTIL_RESULTS.map(|state| state as u8);
    vec![
        [&parameters[..], &note, &[State::TestEnd as u8], &results].concat(),
        [&states[..], &note, &results, &[State::DisplayResults as u8]].concat(),
        Message::Error { code: ErrorCode::AUTHENTICATION, errno: 0 }.encode(),
    ]
}

fn control(input: &[u8]) {
    for role in [Role::Client, Role::Server] {
        hear(role, input.chunks(piece_bytes(input)));
    }
}

/// Bare JSON, which the target frames: a fuzzer rarely keeps a length prefix right by itself.
fn documents() -> Vec<Vec<u8>> {
    let bare = |message: Message| {
        let frame = message.encode();
        frame[if frame[0] == 0 { 4 } else { 5 }..].to_vec()
    };
    let mut documents = texts(&[
        r#"{"udp":true,"omit":1,"time":10,"num":0,"blockcount":0,"MSS":1,"nodelay":true,"parallel":2,"reverse":true,"bidirectional":false,"window":1,"len":1448,"bandwidth":1,"fqrate":1,"burst":1,"TOS":1,"flowlabel":1,"title":"t","congestion":"c","udp_counters_64bit":1,"authtoken":"a","client_version":"3.12"}"#,
        r#"{"cpu_util_total":1.5,"cpu_util_user":1,"cpu_util_system":1,"sender_has_retransmits":1,"server_output_text":"t","streams":[{"id":1,"bytes":9,"retransmits":-1,"jitter":0.1,"errors":1,"omitted_errors":0,"packets":9,"omitted_packets":1,"start_time":0,"end_time":1.5}]}"#,
    ]);
    documents.extend(messages().map(bare));
    documents
}

fn json(input: &[u8]) {
    let frame = [&(input.len() as u32).to_be_bytes(), input].concat();
    let states = UNTIL_RESULTS.map(|state| state as u8);
    hear(Role::Server, [&frame[..]]);
    hear(Role::Client, [&states[..], &frame]);
    hear(Role::Client, [&states[..], b"G", &frame]);
}

fn hear<'a>(role: Role, pieces: impl IntoIterator<Item = &'a [u8]>) {
    let mut machine = Machine::new(role, 1 << 16);
    for piece in pieces {
        machine.feed(piece);
        while let Some(message) = machine.next_message().transpose() {
            match message {
                Ok(Message::Parameters(parameters)) => accept(&parameters.plan),
                Ok(Message::Results(results)) => join(&results),
                Ok(other) => drop(other.encode()),
                Err(error) => return assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
    machine.close();
    let _ = machine.next_message();
}

/// What a server goes on to compute with a client's plan.
fn accept(plan: &Plan) {
    assert!(plan.streams >= 1 && plan.block_bytes() >= 1);
    assert!(plan.omit.checked_add(plan.time.unwrap_or_default()).is_some());
    let stored = serde_json::to_string(plan).expect("a plan is JSON");
    serde_json::from_str::<Plan>(&stored).expect("a stored plan can be read");
}

/// Whatever a peer reports, the run that is made of it can be stored and read again.
fn join(results: &Results) {
    for transport in [Transport::Tcp, Transport::Udp] {
        let omit = std::time::Duration::from_secs(results.streams.len() as u64 % 2);
        let plan = Plan { transport, omit, length_bytes: Some(100), ..Plan::default() };
        let request = Request::new("nas".parse().expect("a target"), plan.clone());
        let mut run = Run::new("a".into(), Default::default(), Role::Client, "pc".into(), &request);
        let own = side();
        run.up = Flow::from_sides(Some(&own), results.receiver_side(&own, &plan, 0.01).as_ref());
        run.down = Flow::from_sides(results.sender_side(&own, &plan).as_ref(), Some(&own));
        run.end_mut(Role::Server).cpu = results.cpu;
        analysis::warnings::add_host_warnings(&mut run);
        assert!(
            run.flows()
                .all(|(_, flow)| flow.total.bits_per_second >= 0.0 && flow.total.seconds >= 0.0)
        );
        let stored = serde_json::to_string(&run).expect("a run is JSON");
        serde_json::from_str::<Run>(&stored).expect("a stored run can be read");
    }
}

fn openings() -> Vec<Vec<u8>> {
    let hello = StreamHello { token: Default::default(), index: 1 }.encode();
    let cookie = Cookie::from_random([7; 36]).as_bytes().to_vec();
    [texts(&["HELO nuttcp", " !\"#$", "0123", "user: a\npwd:  b\nts:   1"]), vec![hello, cookie]]
        .concat()
}

/// The start of a connection, a datagram or a decrypted login.
fn first_bytes(input: &[u8]) {
    // However the bytes are cut, the first verdict is the last, and it comes in time.
    let mut verdicts =
        (0..=input.len().min(64)).filter_map(|length| wire::recognize(&input[..length]));
    let first = verdicts.next();
    assert!(verdicts.all(|later| Some(later) == first));
    assert!(first.is_some() || input.len() < Cookie::BYTES);

    for counter in [Counter::Narrow, Counter::Wide] {
        if let Some(header) = Header::read(input, counter) {
            header.sent_nanos();
            let mut copy = input.to_vec();
            header.write(&mut copy, counter);
            assert_eq!(copy, input);
        }
    }
    if let Some(hello) = StreamHello::parse(input) {
        assert_eq!(StreamHello::parse(&hello.encode()), Some(hello));
    }
    if let Some(datagram) = watch::Datagram::read(input) {
        let mut written = [0; watch::Datagram::MAX_HEADER_BYTES];
        let length = datagram.write(&mut written);
        assert_eq!(written[..length], input[..length]);
    }
    if let Some(login) = Login::parse(input) {
        assert_eq!(Login::parse(login.encode().as_bytes()), Some(login));
    }
}
