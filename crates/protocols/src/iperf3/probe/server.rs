//! The server's end of the probe.

use super::{
    Running, datagrams, new_thread,
    stream::{ASKS_FOR_TIME, retransmits},
};
use engine::{
    ByteStream,
    transactions::{receive_all, send_all},
};
use os::Socket;
use std::{io, sync::Arc, thread, time::Instant};

/// Answers each byte with the count of its own retransmits so far and, if asked, the nanoseconds on
/// its clock. `udp_socket` gives the socket of the client's datagrams, once it sends any.
pub(in crate::iperf3) fn echo(
    socket: Arc<Socket>,
    udp_socket: impl Fn() -> Option<Arc<Socket>> + Send + 'static,
) -> io::Result<Running<io::Result<()>>> {
    socket.prepare()?;
    socket.set_tcp_nodelay(true)?;
    Running::spawn(socket, move |socket, stop| {
        let (zero, mut request, mut answer, has_udp) =
            (Instant::now(), [0], [0; 9], std::cell::Cell::new(false));
        thread::scope(|scope| {
            let is_stopped = || {
                if let Some(udp) = (!has_udp.get()).then(&udp_socket).flatten() {
                    has_udp.set(
                        new_thread()
                            .spawn_scoped(scope, move || datagrams::answer(&udp, zero, stop))
                            .is_ok(),
                    );
                }
                stop.is_cancelled()
            };
            while !is_stopped() && receive_all(socket, &mut request, &is_stopped)? {
                answer[1..].copy_from_slice(&(zero.elapsed().as_nanos() as u64).to_be_bytes());
                answer[0] = retransmits(socket);
                send_all(
                    socket,
                    &answer[..if request[0] == ASKS_FOR_TIME { 9 } else { 1 }],
                    &is_stopped,
                )?;
            }
            Ok(())
        })
    })
}
