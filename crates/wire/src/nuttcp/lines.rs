//! Cuts the bytes of a control connection into lines of bounded length.

use super::ControlError;

/// Well above the longest parameter line (about 600 bytes, from nuttcp 8).
pub const MAX_LINE: usize = 2048;

#[derive(Debug, Default)]
pub struct Lines {
    pending: Vec<u8>,
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// The next whole line, safe to print.
    pub fn pop(&mut self) -> Result<Option<String>, ControlError> {
        let end = self.pending.iter().take(MAX_LINE).position(|byte| *byte == b'\n');
        let Some(end) = end else {
            let fits = self.pending.len() < MAX_LINE;
            return if fits { Ok(None) } else { Err(ControlError::LineTooLong) };
        };
        let line: Vec<u8> = self.pending.drain(..=end).collect();
        let text = String::from_utf8_lossy(&line);
        Ok(Some(model::text::printable(text.trim_end(), MAX_LINE)))
    }
}
