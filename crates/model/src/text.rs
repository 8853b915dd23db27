//! Text that came from someone else.

/// `text` cut to `max_chars`, without the control characters that could drive a terminal or
/// forge a log line.
pub fn printable(text: &str, max_chars: usize) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(max_chars).collect()
}

/// A text file's content, whether it was saved as UTF-8 or as UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>(),
        )
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// "1 stream", "2 streams".
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", crate::units::format_count(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_are_blanked_and_length_is_capped() {
        assert_eq!(printable("a\x1b[2J\nbé-rest", 8), "a [2J bé");
    }
}
