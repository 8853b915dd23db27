//! Text that came from someone else.

/// `text` cut to `max_chars`, without the control characters that could drive a terminal or
/// forge a log line.
pub fn printable(text: &str, max_chars: usize) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(max_chars).collect()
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
