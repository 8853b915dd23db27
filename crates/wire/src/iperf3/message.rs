//! What travels on the control connection, and its encoding. `machine` decodes it.

use super::{Parameters, Results, extension::Note};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    TestStart = 1,
    TestRunning = 2,
    TestEnd = 4,
    ParamExchange = 9,
    CreateStreams = 10,
    ServerTerminate = 11,
    ClientTerminate = 12,
    ExchangeResults = 13,
    DisplayResults = 14,
    Done = 16,
    AccessDenied = 0xff,
}

pub(super) const SERVER_ERROR: u8 = 0xfe;
pub(super) const NOTE: u8 = b'G';

/// One of iperf3's error numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ErrorCode(pub i32);

impl ErrorCode {
    pub const STREAM_COUNT: Self = Self(6);
    pub const BLOCK_SIZE: Self = Self(7);
    pub const RATE_LIMIT: Self = Self(27);
    pub const DURATION: Self = Self(37);
    pub const BAD_PARAMETERS: Self = Self(114);
    pub const AUTHENTICATION: Self = Self(142);
    pub const NO_DATA: Self = Self(144);
    pub const CANNOT_LISTEN: Self = Self(202);
    pub const STREAM_SET_UP: Self = Self(204);

    pub fn meaning(self) -> Option<&'static str> {
        Some(match self.0 {
            5 | 37 | 160 => "the test is longer than it allows; try a shorter time",
            6 => "it does not allow so many streams",
            7 | 20 => "it does not allow this block size",
            15 => "it does not allow this burst",
            27 => "the rate is above its limit; set a lower rate",
            114 => "it could not read the test's parameters",
            117 => "it could not read the results",
            141 => {
                "its kernel did not grant the window; raise net.core.rmem_max and wmem_max there"
            }
            142 => {
                "authentication failed; check the user name, the password, the server's key and both clocks"
            }
            144 => "it received no data",
            202 => {
                "it could not listen for the data streams; it may lack this transport or congestion control"
            }
            204 => "it could not set up the data streams",
            208 => "it did not know a stream in the results",
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    State(State),
    Parameters(Box<Parameters>),
    Results(Box<Results>),
    Error { code: ErrorCode, errno: i32 },
    Note(Note),
}

fn frame(prefix: &[u8], value: &Value) -> Vec<u8> {
    let text = value.to_string();
    [prefix, &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
}

/// Absent and null mean the same in the extension, and absent is shorter.
pub(super) fn compact(value: impl serde::Serialize) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(strip),
            Value::Object(fields) => {
                fields.retain(|_, value| !value.is_null());
                fields.values_mut().for_each(strip);
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(value).unwrap_or_default();
    strip(&mut value);
    value
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::State(state) => vec![*state as u8],
            Self::Parameters(parameters) => frame(&[], &parameters.to_json()),
            Self::Results(results) => frame(&[], &results.to_json()),
            Self::Error { code, errno } => {
                [&[SERVER_ERROR][..], &code.0.to_be_bytes(), &errno.to_be_bytes()].concat()
            }
            // A plan's nulls mean "none", where absence would mean the default.
            Self::Note(note @ Note::Event { .. }) => frame(&[NOTE], &serde_json::json!(note)),
            Self::Note(note) => frame(&[NOTE], &compact(note)),
        }
    }
}

impl From<State> for Message {
    fn from(state: State) -> Self {
        Self::State(state)
    }
}

impl From<Note> for Message {
    fn from(note: Note) -> Self {
        Self::Note(note)
    }
}
