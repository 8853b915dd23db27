//! The text that names a test, and opens each of its TCP connections.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cookie([u8; Self::BYTES]);

impl Cookie {
    /// 36 characters and a NUL.
    pub const BYTES: usize = 37;

    pub fn from_random(random: [u8; 36]) -> Self {
        let mut cookie = [0; Self::BYTES];
        for (letter, byte) in cookie.iter_mut().zip(random) {
            *letter = b"abcdefghijklmnopqrstuvwxyz234567"[usize::from(byte % 32)];
        }
        Self(cookie)
    }

    /// Any printable text will do: iperf3 3.1 builds it from the host name and the time.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let cookie: &[u8; Self::BYTES] = bytes.first_chunk()?;
        let [text @ .., last] = cookie;
        (*last == 0 && text.iter().all(u8::is_ascii_graphic)).then_some(Self(*cookie))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0[..Self::BYTES - 1]))
    }
}
