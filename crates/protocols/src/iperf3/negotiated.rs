//! What the two ends agreed on, and the engine's jobs that follow from it.

use engine::Job;
use model::{Plan, Role};
use std::time::Duration;
use wire::iperf3::READING_GRACE;

#[derive(Debug, Clone, Copy)]
pub(super) struct Negotiated {
    pub role: Role,
    /// Whether the other end is goodput too.
    pub extended: bool,
    /// Whether the server sends its intervals to the client.
    pub shares_intervals: bool,
    /// Whether the client reports the server's intervals, as the receiver's, in place of its own.
    pub shows_receiver: bool,
    /// Whether the peer's count is shown as iperf3 would show it, also where it is coarse.
    pub as_iperf3: bool,
}

/// The sending and the receiving job.
pub(super) fn jobs(negotiated: Negotiated, plan: &Plan, round_trip: Duration) -> (Job, Job) {
    let mut send = Job::sending(negotiated.role.sends(), plan);
    let mut receive = Job::receiving(negotiated.role.receives(), plan);
    send.split_amount = true;
    if negotiated.extended {
        send.await_delivery |= plan.rate_bits_per_second.is_none();
        return (send, receive);
    }
    // iperf3 does not expect a stream to close, but needs it to count a last, partial block.
    send.close_when_done = send.await_delivery;
    match negotiated.role {
        // An iperf3 server sends on past the amount.
        Role::Client => receive.amount_bytes = plan.amount_bytes().filter(|_| !plan.is_udp()),
        // An iperf3 client ends the test by its own clock and count, and waits for ever for
        // datagrams that were lost.
        Role::Server => {
            send.stop_at_time = false;
            send.close_when_done = false;
            send.run_on_after = Some(2 * round_trip + READING_GRACE);
            let block = u64::from(plan.block_bytes());
            let amount = send.amount_bytes.filter(|_| plan.omit.is_zero());
            send.amount_bytes = amount.map(|bytes| bytes.div_ceil(block).saturating_mul(block));
            // It reads and counts whole blocks.
            send.length_bytes = send.length_bytes.or(send.amount_bytes.map(|_| plan.block_bytes()));
        }
    }
    (send, receive)
}
