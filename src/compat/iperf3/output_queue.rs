//! Keeps the output of concurrent tests apart, so that it reads as if they had run in turn.

use std::collections::VecDeque;

/// Beyond this much held text, an endless test no longer keeps the others from the log.
const MAX_HELD_BYTES: usize = 4 << 20;

/// The first test to write owns the output until it ends.
#[derive(Default)]
pub struct Turns {
    waiting: VecDeque<Held>,
}

struct Held {
    test: u64,
    text: String,
    ended: bool,
}

impl Turns {
    /// Returns what to print now. `between` gives the text that follows each whole test.
    pub fn add(
        &mut self,
        test: u64,
        text: &str,
        ended: bool,
        mut between: impl FnMut() -> String,
    ) -> String {
        match self.waiting.iter_mut().find(|held| held.test == test) {
            Some(held) => {
                held.text += text;
                held.ended = ended;
            }
            None if text.is_empty() && !ended => {}
            None => self.waiting.push_back(Held { test, text: text.into(), ended }),
        }
        let overfull =
            self.waiting.iter().map(|held| held.text.len()).sum::<usize>() > MAX_HELD_BYTES;
        let mut printed = String::new();
        let mut has_turn = true;
        self.waiting.retain_mut(|held| {
            if !has_turn && !overfull {
                return true;
            }
            printed += &std::mem::take(&mut held.text);
            if held.ended {
                printed += &between();
            }
            has_turn &= held.ended;
            !held.ended
        });
        printed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bar() -> String {
        "|".into()
    }

    #[test]
    fn later_tests_wait_for_the_first_and_keep_their_order() {
        let mut turns = Turns::default();
        assert_eq!(turns.add(9, "", false, bar), "");
        assert_eq!(turns.add(1, "a", false, bar), "a");
        assert_eq!(turns.add(2, "b", false, bar), "");
        assert_eq!(turns.add(3, "c", false, bar), "");
        assert_eq!(turns.add(2, "B", true, bar), "");
        assert_eq!(turns.add(1, "A", true, bar), "A|bB|c");
        assert_eq!(turns.add(3, "C", true, bar), "C|");
    }

    #[test]
    fn an_endless_test_cannot_make_the_held_text_grow_for_ever() {
        let mut turns = Turns::default();
        turns.add(1, "a", false, bar);
        let much = "x".repeat(MAX_HELD_BYTES);
        assert_eq!(turns.add(2, &much, true, bar), "");
        assert_eq!(turns.add(3, "c", true, bar), format!("{much}|c|"));
        assert_eq!(turns.add(1, "a", false, bar), "a");
    }
}
