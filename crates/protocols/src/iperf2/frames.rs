//! iperf2's isochronous frames and bursts for the engine.

use super::stream_stats::{stamp_now, stamp_of};
use engine::{Frame, Job};
use model::Plan;
use wire::iperf2::{Block, BlockWriter, FrameMark, Frames, Header};

/// Has a sender send in `frames`, if there are any. `header` rides in each of its datagrams.
pub(super) fn send(job: &mut Job, frames: Option<Frames>, header: &Header, plan: &Plan) {
    let Some((frames, period)) = frames.and_then(|it| Some((it, it.period()?))) else { return };
    let (min_bytes, mark): (_, fn(&mut [u8], &Frame)) = match plan.is_udp() {
        true if frames.isochronous => (header.datagram_bytes(), mark_datagram),
        true => (header.datagram_bytes().min(plan.block_bytes() as usize), |_, _| {}),
        false => (BlockWriter::MIN_BLOCK, open_block),
    };
    job.copy = true;
    job.frames = Some(engine::Frames {
        period,
        mean_bytes: frames.bytes_for(frames.mean),
        deviation_bytes: frames.bytes_for(frames.deviation),
        min_bytes: min_bytes as u32,
        gap: frames.gap,
        mark,
    });
}

/// Tells a receiver that the pause after each frame is no stall.
pub(super) fn expect(job: &mut Job, frames: Option<Frames>) {
    let length = f64::from(job.length_bytes.unwrap_or(Plan::DEFAULT_BLOCK_BYTES));
    if let Some(frames) = frames.filter(|frames| frames.period().is_some()) {
        job.burst = Some((frames.bytes_for(frames.mean) / length).ceil() as u32);
    }
}

fn mark_datagram(datagram: &mut [u8], frame: &Frame) {
    let mark = FrameMark {
        period_micros: frame.period.as_micros() as u32,
        start: stamp_of(frame.start),
        previous_id: frame.previous_id as u32,
        id: frame.id as u32,
        bytes: frame.bytes as u32,
        remaining_bytes: frame.remaining_bytes as u32,
    };
    mark.write(datagram);
}

fn open_block(write: &mut [u8], frame: &Frame) {
    if frame.remaining_bytes == frame.bytes {
        let block = Block { id: frame.id as u32, bytes: frame.bytes as u32, written: stamp_now() };
        block.write(write, stamp_of(frame.start), frame.period.as_micros() as u32);
    }
}
