//! Decodes what the other end sends on the control connection, and checks its order.

use super::{
    ErrorCode, Message, Parameters, Results, State, json,
    message::{NOTE, SERVER_ERROR},
};
use model::Role;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("unexpected byte 0x{0:02x}")]
    UnexpectedByte(u8),
    #[error("a control message of {bytes} bytes is over the limit of {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error("a control message is not valid JSON")]
    NotJson,
    #[error("{0}")]
    Invalid(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Step {
    State(State),
    Parameters,
    Results,
}

const FROM_SERVER: &[Step] = &[
    Step::State(State::ParamExchange),
    Step::State(State::CreateStreams),
    Step::State(State::TestStart),
    Step::State(State::TestRunning),
    Step::State(State::ExchangeResults),
    Step::Results,
    Step::State(State::DisplayResults),
];
const FROM_CLIENT: &[Step] = &[Step::Parameters, Step::State(State::TestEnd), Step::Results];

/// Parameters come from anyone, before any login. iperf3's own limit is half of this.
const MAX_PARAMETER_BYTES: usize = 16 * 1024;

#[derive(Debug)]
pub struct Machine {
    role: Role,
    script: &'static [Step],
    buffer: Vec<u8>,
    limit: usize,
    takes_notes: bool,
    closed: bool,
}

impl Machine {
    /// The largest frame that any end takes, so that a frame's first byte is always 0.
    pub const MAX_FRAME_BYTES: usize = (1 << 24) - 1;

    /// For the end with this `role`, after the cookie. `limit` caps the size of a frame.
    pub fn new(role: Role, limit: usize) -> Self {
        let script = if role == Role::Client { FROM_SERVER } else { FROM_CLIENT };
        Self { role, script, buffer: Vec::new(), limit, takes_notes: false, closed: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Nothing more will arrive.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// The next message, once it is whole.
    pub fn next_message(&mut self) -> Result<Option<Message>, ProtocolError> {
        let Some(&first) = self.buffer.first() else { return Ok(None) };
        let ending: &[State] = match self.role {
            Role::Client => &[State::ServerTerminate, State::AccessDenied],
            // A failing iperf3 client says "done" at any time.
            Role::Server => &[State::ClientTerminate, State::Done],
        };
        if let Some(state) = ending.iter().find(|state| **state as u8 == first) {
            self.buffer.drain(..1);
            return Ok(Some(Message::State(*state)));
        }
        let message = match (first, self.script.first()) {
            (SERVER_ERROR, _) if self.role == Role::Client => return Ok(self.server_error()),
            (NOTE, _) if self.takes_notes => {
                let note = self.frame(1, self.limit)?.map(json::typed).transpose();
                return Ok(note.map_err(ProtocolError::Invalid)?.map(Message::Note));
            }
            (_, Some(Step::State(state))) if first == *state as u8 => {
                self.buffer.drain(..1);
                // The client's parameters, which answer this state, always offer the extension.
                self.takes_notes |= *state == State::ParamExchange;
                Message::State(*state)
            }
            (_, Some(Step::Parameters)) => {
                let Some(value) = self.frame(0, self.limit.min(MAX_PARAMETER_BYTES))? else {
                    return Ok(None);
                };
                let parameters = Parameters::from_json(&value).map_err(ProtocolError::Invalid)?;
                self.takes_notes = parameters.offer.is_some();
                Message::Parameters(Box::new(parameters))
            }
            // A client that was told "running" just as it ended, ends again.
            (_, Some(Step::Results))
                if first == State::TestEnd as u8 && self.role == Role::Server =>
            {
                let repeats = self.buffer.iter().take_while(|byte| **byte == first).count();
                self.buffer.drain(..repeats);
                return self.next_message();
            }
            (0, Some(Step::Results)) => {
                let Some(value) = self.frame(0, self.limit)? else { return Ok(None) };
                Message::Results(Box::new(
                    Results::from_json(&value).map_err(ProtocolError::Invalid)?,
                ))
            }
            _ => return Err(ProtocolError::UnexpectedByte(first)),
        };
        self.script = &self.script[1..];
        Ok(Some(message))
    }

    /// Up to 3.18 a refused login has a code and then a close, with no errno.
    fn server_error(&mut self) -> Option<Message> {
        let word = |at: usize| Some(i32::from_be_bytes(*self.buffer.get(at..)?.first_chunk()?));
        let (code, errno) = (word(1)?, word(5).or(self.closed.then_some(0))?);
        self.buffer.clear();
        Some(Message::Error { code: ErrorCode(code), errno })
    }

    fn frame(&mut self, start: usize, limit: usize) -> Result<Option<Value>, ProtocolError> {
        let Some((length, rest)) = self.buffer[start..].split_first_chunk() else {
            return Ok(None);
        };
        let (bytes, limit) =
            (u32::from_be_bytes(*length) as usize, limit.min(Self::MAX_FRAME_BYTES));
        if bytes > limit {
            return Err(ProtocolError::TooLarge { bytes, limit });
        }
        let Some(text) = rest.get(..bytes) else { return Ok(None) };
        // iperf3 passes on whatever bytes its user typed as a title.
        let value = serde_json::from_str(&String::from_utf8_lossy(text))
            .map_err(|_| ProtocolError::NotJson)?;
        self.buffer.drain(..start + 4 + bytes);
        Ok(Some(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::iperf3::extension::Note;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn decode(role: Role, bytes: &[u8], piece: usize) -> Result<Vec<Message>, ProtocolError> {
        let (mut machine, mut messages) = (Machine::new(role, 4096), Vec::new());
        for piece in bytes.chunks(piece).map(Some).chain([None]) {
            match piece {
                Some(piece) => machine.feed(piece),
                None => machine.close(),
            }
            while let Some(message) = machine.next_message()? {
                messages.push(message);
            }
        }
        Ok(messages)
    }

    fn framed(text: &str) -> Vec<u8> {
        [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
    }

    #[test]
    fn a_whole_session_decodes_however_it_is_split() {
        let sent: Vec<Message> = vec![
            State::ParamExchange.into(),
            Note::Queued { position: 2 }.into(),
            State::CreateStreams.into(),
            State::TestStart.into(),
            State::TestRunning.into(),
            State::ExchangeResults.into(),
            Message::Results(Box::default()),
            State::DisplayResults.into(),
        ];
        let bytes: Vec<u8> = sent.iter().flat_map(Message::encode).collect();
        for piece in [1, 3, 1000] {
            assert_eq!(decode(Role::Client, &bytes, piece).as_ref(), Ok(&sent));
        }
    }

    #[test]
    fn a_state_out_of_order_or_another_service_is_an_error() {
        assert_eq!(decode(Role::Client, &[9, 2], 1), Err(ProtocolError::UnexpectedByte(2)));
        assert_eq!(decode(Role::Client, b"GET", 1), Err(ProtocolError::UnexpectedByte(b'G')));
    }

    #[test]
    fn an_error_without_its_errno_is_read_at_the_close() {
        let error = Message::Error { code: ErrorCode::AUTHENTICATION, errno: 0 };
        assert_eq!(decode(Role::Client, &[0xfe, 0, 0, 0, 142], 9), Ok(vec![error]));
    }

    #[test]
    fn a_repeated_end_signal_counts_once_and_a_newer_client_is_known() {
        let bytes =
            [framed(r#"{"client_version":"3.21+"}"#), vec![4, 4], framed(r#"{"streams":[]}"#)]
                .concat();
        let messages = decode(Role::Server, &bytes, 1).unwrap();
        assert!(
            matches!(&messages[..], [Message::Parameters(asked), Message::State(State::TestEnd), Message::Results(_)] if asked.threaded_client)
        );
    }

    #[test]
    fn a_huge_frame_is_refused_before_it_arrives() {
        let error = ProtocolError::TooLarge { bytes: 0x7fff_ffff, limit: 4096 };
        assert_eq!(decode(Role::Server, &[0x7f, 0xff, 0xff, 0xff], 9), Err(error));
    }

    #[test]
    fn only_a_client_that_offered_the_extension_may_send_notes() {
        let note = [&[NOTE][..], &framed(r#"{"note":"from-the-future"}"#)].concat();
        let session =
            |parameters| decode(Role::Server, &[framed(parameters), note.clone()].concat(), 7);
        assert_eq!(session(r#"{"tcp":true}"#), Err(ProtocolError::UnexpectedByte(NOTE)));
        assert_eq!(session(r#"{"goodput":{"version":9}}"#).unwrap()[1], Note::Unknown.into());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_decode_the_same_in_any_pieces(bytes in prop::collection::vec(prop::sample::select(&b"\0\0\0\x01\x02\x04\x09\x0a\x0b\x0d{}G"[..]), 0..30)) {
            for role in [Role::Client, Role::Server] {
                prop_assert_eq!(decode(role, &bytes, 1), decode(role, &bytes, 64));
            }
        }
    }
}
