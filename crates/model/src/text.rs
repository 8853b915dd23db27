//! Text that came from someone else.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// `text` cut to `max_chars`, without the control characters that could drive a terminal or
/// forge a log line.
pub fn printable(text: &str, max_chars: usize) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(max_chars).collect()
}

/// A text file's content: UTF-8, UTF-16 with a byte-order mark, or a legacy code page.
pub fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A Western European domain makes Windows-1252 win where a few accents fit several code pages.
    detector.guess(Some(b"fr"), Utf8Detection::Allow).decode(bytes).0.into_owned()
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
