//! `--bounceback`: requests of one size, each echoed with the server's times filled in.

use super::{
    Stamp,
    fields::{half_word, put_half_word, put_word, word},
    header::BOUNCEBACK,
};
use std::time::Duration;

const QUICK_ACK: u16 = 0x8000;
const CLOCKS_SYNCED: u16 = 0x4000;
const HAS_TOS: u16 = 0x2000;
const STOP: u16 = 0x1000;
const HAS_REPLY_SIZE: u16 = 0x0800;

/// A request, or with the server's times its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Bounce {
    pub bytes: u32,
    /// From 2.2, where it differs from the request's size.
    pub reply_bytes: Option<u32>,
    pub id: u32,
    pub quick_ack: bool,
    pub clocks_synced: bool,
    pub stop: bool,
    pub tos: Option<u8>,
    /// How long the server is to wait before it answers.
    pub hold: Duration,
    pub client_sent: Stamp,
    pub server_received: Stamp,
    pub server_sent: Stamp,
}

impl Bounce {
    /// The shortest request that 2.1.8 serves.
    pub const MIN: usize = 64;

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        word(bytes, 0).filter(|flags| *flags == BOUNCEBACK)?;
        let options = half_word(bytes, 12)?;
        let has = |option: u16| options & option != 0;
        Some(Self {
            bytes: word(bytes, 4)?,
            reply_bytes: Some(word(bytes, 60)?).filter(|size| has(HAS_REPLY_SIZE) && *size != 0),
            id: word(bytes, 8)?,
            quick_ack: has(QUICK_ACK),
            clocks_synced: has(CLOCKS_SYNCED),
            stop: has(STOP),
            tos: has(HAS_TOS).then_some(half_word(bytes, 14)? as u8),
            hold: Duration::from_micros(word(bytes, 44)?.into()),
            client_sent: Stamp::read(bytes, 20)?,
            server_received: Stamp::read(bytes, 28)?,
            server_sent: Stamp::read(bytes, 36)?,
        })
    }

    pub fn write(&self, bytes: &mut [u8]) {
        let options = [
            (self.quick_ack, QUICK_ACK),
            (self.clocks_synced, CLOCKS_SYNCED),
            (self.tos.is_some(), HAS_TOS),
            (self.stop, STOP),
            (self.reply_bytes.is_some(), HAS_REPLY_SIZE),
        ];
        put_word(bytes, 0, BOUNCEBACK);
        put_word(bytes, 4, self.bytes);
        put_word(bytes, 8, self.id);
        put_half_word(bytes, 12, options.iter().filter(|(on, _)| *on).map(|(_, bit)| bit).sum());
        put_half_word(bytes, 14, self.tos.unwrap_or(0).into());
        self.client_sent.write(bytes, 20);
        self.server_received.write(bytes, 28);
        self.server_sent.write(bytes, 36);
        put_word(bytes, 44, self.hold.as_micros().try_into().unwrap_or(u32::MAX));
        put_word(bytes, 60, self.reply_bytes.unwrap_or(0));
    }
}
