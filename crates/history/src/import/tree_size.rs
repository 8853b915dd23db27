//! How much memory a JSON document would take as a tree, found without building the tree.

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::fmt;

/// Real results take up to 8 times their text, and a list of zeros 36 times.
const MAX_GROWTH: u64 = 10;
/// This much is allowed to any text.
const MIN_LIMIT_BYTES: u64 = 32 << 20;
const MAX_LIMIT_BYTES: u64 = 2 << 30;

const VALUE_BYTES: u64 = size_of::<Value>() as u64;
/// What the allocator takes for a short string.
const STRING_BYTES: u64 = 32;
/// A list or an object starts with room for several values.
const CONTAINER_BYTES: u64 = 3 * VALUE_BYTES;

/// An estimate in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct TreeSize(pub u64);

impl TreeSize {
    pub fn is_allowed_for(self, text_bytes: u64) -> bool {
        self.0 <= (MIN_LIMIT_BYTES + MAX_GROWTH * text_bytes).min(MAX_LIMIT_BYTES)
    }
}

impl<'de> Deserialize<'de> for TreeSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(VALUE_BYTES))
    }
}

impl<'de> Visitor<'de> for TreeSize {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(self.0 + STRING_BYTES.max(text.len() as u64)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut bytes = self.0 + CONTAINER_BYTES;
        while let Some(Self(item)) = items.next_element()? {
            bytes += item;
        }
        Ok(Self(bytes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut bytes = self.0 + CONTAINER_BYTES;
        while let Some((Self(key), Self(value))) = members.next_entry()? {
            bytes += key - VALUE_BYTES + size_of::<String>() as u64 + value;
        }
        Ok(Self(bytes))
    }
}
