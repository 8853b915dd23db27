use crate::{Socket, sys};

/// The send buffer holds every byte until it is acknowledged.
pub fn unacknowledged(socket: &Socket) -> Option<u64> {
    let mut buffer = [0; 4];
    let bytes = sys::get_option(socket, libc::SOL_SOCKET, libc::SO_NWRITE, &mut buffer).ok()?;
    sys::u32_at(bytes, 0).map(u64::from)
}

pub fn acknowledge_now(_: &Socket) {}

/// Here the limit holds back only `poll`, not a write.
pub fn limit_unsent(socket: &Socket, bytes: u32) -> bool {
    const TCP_NOTSENT_LOWAT: libc::c_int = 0x201;
    sys::set_option(socket, libc::IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes).is_ok()
}

pub fn set_receive_low_watermark(_: &Socket, _: u32) -> bool {
    false
}

pub fn await_batch(_: &Socket, _: std::time::Duration) {}
