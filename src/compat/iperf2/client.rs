//! `goodput iperf -c`.

use super::{bluetooth::ChannelPrinter, options::Client, printer::Printer};
use crate::compat::{Environment, output::Output};
use model::{Direction, Role};
use protocols::NativeClient;
use runner::measure_with;
use std::process::ExitCode;

pub fn run(client: &Client, output: &Output, environment: Environment) -> ExitCode {
    let (request, cancel) = (&client.request, (environment.interrupt)());
    let mut printer = Printer::new(&client.style, &request.plan, output, &cancel);
    printer.banner_at_first_stream(settings(client));
    let measured = if request.plan.is_rfcomm() {
        measure_with(
            request,
            &NativeClient,
            &cancel,
            &mut ChannelPrinter::new(printer, Role::Client),
        )
    } else {
        measure_with(request, &client.extras, &cancel, &mut printer)
    };
    match measured.run.error {
        Some(_) => ExitCode::FAILURE,
        None => ExitCode::SUCCESS,
    }
}

fn settings(client: &Client) -> Vec<String> {
    let (target, plan) = (&client.request.target, &client.request.plan);
    let (transport, port) = (plan.transport.name(), target.port_or_default());
    let host = if target.host.is_empty() { "the device nearby" } else { &target.host };
    let mut lines = vec![format!("Client connecting to {host}, {transport} port {port}")];
    if client.style.enhanced {
        lines[0] += &format!(" with pid {} ({} flows)", std::process::id(), plan.streams);
    }
    lines.extend(plan.bind.as_ref().map(|address| format!("Binding to local address {address}")));
    lines.extend(plan.mss_bytes.map(|mss| format!("MSS req size {mss} bytes (per TCP_MAXSEG)")));
    if plan.is_udp() {
        let bits = 8.0 * f64::from(plan.block_bytes()) * f64::from(plan.streams);
        let gap = plan.rate_bits_per_second.map_or(0.0, |rate| bits * 1e6 / rate as f64);
        lines.push(format!(
            "Sending {} byte datagrams, IPG target: {gap:.2} us",
            plan.block_bytes()
        ));
    } else if let Some(pace) = client.extras.bounceback {
        let (period, hold) = (pace.period.as_secs_f64(), pace.hold.as_micros());
        lines.push(format!("Bursting: {} requests every {period:.2} second(s)", pace.burst));
        lines.push(format!("Bounce-back test (server hold req={hold} usecs)"));
    } else if client.style.enhanced && plan.direction.includes(Direction::Up) {
        lines.push(format!("Write buffer size: {} Byte", plan.block_bytes()));
    }
    if target.is_multicast() {
        lines.push(format!("Setting multicast TTL to {}", plan.ttl.unwrap_or(1)));
    }
    lines
}
