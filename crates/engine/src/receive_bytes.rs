//! The loop that empties a byte stream.

use crate::{ByteStream, Worker, ack_thinning::AckThinning, batching::Batching};
use model::Plan;
use os::zero_copy;
use std::{
    fs::File,
    io::{self, Write},
};

const DISCARD_BYTES: usize = 1 << 26;

pub(crate) fn run(
    worker: &mut Worker,
    stream: &dyn ByteStream,
    file: Option<File>,
) -> io::Result<()> {
    let shared = worker.shared.clone();
    let result = receive(worker, stream, file, &shared.ack_thinning);
    worker.report.thinned_acks_percent = shared.ack_thinning.percent();
    result
}

fn receive(
    worker: &mut Worker,
    stream: &dyn ByteStream,
    mut file: Option<File>,
    thinning: &AckThinning,
) -> io::Result<()> {
    let socket = stream.tcp_socket();
    let mut discarding = socket.filter(|_| !worker.job().copy && file.is_none());
    // Data left waiting would eat into a window that the user chose.
    let mut batching = Batching::new(discarding.filter(|_| !worker.job().fixed_window), thinning);
    let mut buffer = Vec::new();
    worker.set_method(if discarding.is_some() {
        "discard"
    } else if file.is_some() {
        "file"
    } else {
        "copy"
    });
    loop {
        let stopping = worker.should_stop();
        let wait = !stopping && batching.wait();
        let read = match discarding {
            Some(socket) => zero_copy::discard(socket, DISCARD_BYTES, wait),
            None => {
                buffer.resize(Plan::DEFAULT_BLOCK_BYTES as usize, 0);
                stream.receive(&mut buffer, wait)
            }
        };
        match read {
            Ok(0) => return Ok(()),
            Ok(read) => {
                if worker.counts.first_at.is_none() {
                    let gaps = socket.and_then(|it| os::tcp_info::read(it)?.received_out_of_order);
                    worker.report.began_with_gap = gaps > Some(0);
                }
                let counted = worker.claim(read as u64);
                let written = file.as_mut().map(|file| file.write_all(&buffer[..counted as usize]));
                if counted > 0 {
                    worker.count(counted);
                    batching.follow(counted, &worker.counts);
                }
                written.transpose().map_err(|error| output_failed(worker, &error))?;
            }
            Err(error) if os::is_retry(&error) => {}
            Err(error) if discarding.is_some() && zero_copy::is_unsupported(&error) => {
                discarding = None;
                worker.set_method("copy");
            }
            Err(_) if worker.is_stopped() => return Ok(()),
            Err(error) => return Err(error),
        }
        if stopping {
            return Ok(());
        }
    }
}

/// A protocol may excuse a stream that fails as the test ends, so the outcome carries this too.
fn output_failed(worker: &mut Worker, error: &io::Error) -> io::Error {
    let path = worker.job().file.clone().unwrap_or_default();
    let message = format!("cannot write {}: {}", path.display(), os::describe(error));
    worker.report.output_error = Some(message.clone());
    io::Error::other(message)
}
