//! Keeps the output of concurrent tests apart, so that it reads as if they had run in turn.

use std::collections::VecDeque;

/// Beyond this much buffered text, an endless test no longer keeps the others from the log.
const MAX_BUFFERED_BYTES: usize = 4 << 20;

/// The first test to write owns the output until it ends.
#[derive(Default)]
pub struct OutputQueue {
    waiting: VecDeque<BufferedOutput>,
}

struct BufferedOutput {
    test: u64,
    text: String,
    ended: bool,
}

impl OutputQueue {
    /// Returns what to print now. `between` gives the text that follows each whole test.
    pub fn add(
        &mut self,
        test: u64,
        text: &str,
        ended: bool,
        mut between: impl FnMut() -> String,
    ) -> String {
        match self.waiting.iter_mut().find(|buffered| buffered.test == test) {
            Some(buffered) => {
                buffered.text += text;
                buffered.ended = ended;
            }
            None if text.is_empty() && !ended => {}
            None => self.waiting.push_back(BufferedOutput { test, text: text.into(), ended }),
        }
        let overfull = self.waiting.iter().map(|buffered| buffered.text.len()).sum::<usize>()
            > MAX_BUFFERED_BYTES;
        let mut printed = String::new();
        let mut is_front = true;
        self.waiting.retain_mut(|buffered| {
            if !is_front && !overfull {
                return true;
            }
            printed += &std::mem::take(&mut buffered.text);
            if buffered.ended {
                printed += &between();
            }
            is_front &= buffered.ended;
            !buffered.ended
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
        let mut queue = OutputQueue::default();
        assert_eq!(queue.add(9, "", false, bar), "");
        assert_eq!(queue.add(1, "a", false, bar), "a");
        assert_eq!(queue.add(2, "b", false, bar), "");
        assert_eq!(queue.add(3, "c", false, bar), "");
        assert_eq!(queue.add(2, "B", true, bar), "");
        assert_eq!(queue.add(1, "A", true, bar), "A|bB|c");
        assert_eq!(queue.add(3, "C", true, bar), "C|");
    }

    #[test]
    fn an_endless_test_cannot_make_the_held_text_grow_for_ever() {
        let mut queue = OutputQueue::default();
        queue.add(1, "a", false, bar);
        let much = "x".repeat(MAX_BUFFERED_BYTES);
        assert_eq!(queue.add(2, &much, true, bar), "");
        assert_eq!(queue.add(3, "c", true, bar), format!("{much}|c|"));
        assert_eq!(queue.add(1, "a", false, bar), "a");
    }
}
