//! Reads a file to import, and refuses one that is not text or too large.

use std::io::{self, Read};

/// A file is read whole, so its size is limited.
const MAX_BYTES: u64 = 2 << 30;
const HEAD_BYTES: u64 = 512;
/// Escape, bell and backspace, which a recorded terminal session holds.
const TERMINAL_CONTROLS: &str = "\x1b\x07\x08";

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not text; unpack a compressed file, or save a workbook as CSV")]
    NotText,
    #[error("it is larger than 2 GiB; split it, or export it in parts with --since and --until")]
    TooLarge,
}

/// The text of `input`, with LF for every kind of line end.
pub fn read_text(mut input: impl Read) -> Result<String, ReadError> {
    let mut bytes = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let binary =
        |c: &char| c.is_ascii_control() && !c.is_whitespace() && !TERMINAL_CONTROLS.contains(*c);
    let head = normalized(model::text::decode(&bytes));
    if head.chars().filter(binary).count() > 2 || (head.is_empty() && bytes.len() > 4) {
        return Err(ReadError::NotText);
    }
    input.take(MAX_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ReadError::TooLarge);
    }
    let text = model::text::decode(&bytes);
    drop(bytes);
    Ok(normalized(text))
}

fn normalized(mut text: String) -> String {
    // Joined files have marks inside, and PowerShell's `>>` appends UTF-16 to any file.
    if text.contains('\0') || text.contains('\u{feff}') {
        text.retain(|c| c != '\0' && c != '\u{feff}');
    }
    for line_end in ["\r\r\n", "\r\n", "\r"] {
        if text.contains(line_end) {
            text = text.replace(line_end, "\n");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(bytes).collect()
        };
        for bytes in [
            "\u{feff}ab é€\r\n".into(),
            b"ab \xe9\x80\r".to_vec(),
            wide("\u{feff}ab é€\r\n", u16::to_le_bytes),
            wide("\u{feff}ab é€\n", u16::to_be_bytes),
        ] {
            assert_eq!(read_text(&bytes[..]).unwrap(), "ab é€\n", "{bytes:?}");
        }
        // Without a byte-order mark, UTF-16 is read only as far as it is Latin-1.
        assert_eq!(read_text(&wide("ab é\n", u16::to_le_bytes)[..]).unwrap(), "ab é\n");
    }

    #[test]
    fn endless_or_packed_input_is_refused_at_once() {
        assert!(matches!(read_text(io::repeat(0)), Err(ReadError::NotText)));
        assert!(matches!(read_text(&b"PK\x03\x04\x14\0\x06\0"[..]), Err(ReadError::NotText)));
    }
}
