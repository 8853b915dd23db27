//! Bytes to text: UTF-8, UTF-16 as PowerShell writes it, and Windows-1252 as Excel does.

use std::io::{self, Read};

/// A file is read whole, so its size is limited.
const MAX_BYTES: u64 = 2 << 30;
const HEAD_BYTES: u64 = 512;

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
    let odd = |c: &char| c.is_ascii_control() && !c.is_whitespace() && *c != '\x1b';
    let head = decode(bytes.clone());
    if head.chars().filter(odd).count() > 2 || (head.is_empty() && bytes.len() > 4) {
        return Err(ReadError::NotText);
    }
    input.take(MAX_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ReadError::TooLarge);
    }
    Ok(decode(bytes))
}

fn decode(bytes: Vec<u8>) -> String {
    let marked = |mark: [u8; 2]| model::text::decode(&[&mark, &bytes[..]].concat());
    let mut text = match bytes[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => model::text::decode(&bytes),
        [1..=255, 0, 1..=255, 0, ..] => marked([0xff, 0xfe]),
        [0, 1..=255, 0, 1..=255, ..] => marked([0xfe, 0xff]),
        _ => String::from_utf8(bytes).unwrap_or_else(|error| with_windows_1252(error.as_bytes())),
    };
    // Joined files have marks inside, and PowerShell's `>>` appends UTF-16 to any file.
    if text.contains('\0') || text.contains('\u{feff}') {
        text.retain(|c| c != '\0' && c != '\u{feff}');
    }
    match text.contains('\r') {
        true => text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"),
        false => text,
    }
}

/// UTF-8 where it is valid, and Windows-1252 for each byte where it is not.
fn with_windows_1252(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
    let character =
        |byte: &u8| FROM_0X80.chars().nth((byte & 0x7f).into()).unwrap_or(char::from(*byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(character));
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
            wide("ab é€\n", u16::to_le_bytes),
            wide("\u{feff}ab é€\n", u16::to_be_bytes),
        ] {
            assert_eq!(read_text(&bytes[..]).unwrap(), "ab é€\n", "{bytes:?}");
        }
    }

    #[test]
    fn endless_or_packed_input_is_refused_at_once() {
        assert!(matches!(read_text(io::repeat(0)), Err(ReadError::NotText)));
        assert!(matches!(read_text(&b"PK\x03\x04\x14\0\x06\0"[..]), Err(ReadError::NotText)));
    }
}
