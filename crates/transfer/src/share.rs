//! Each stream's part of a transfer, and the names of the files that uploads make.

use crate::Error;

/// A range of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    pub offset: u64,
    /// `None` runs until the file ends or the time is up.
    pub bytes: Option<u64>,
}

impl Share {
    /// Adjoining shares of nearly equal size. None is empty, so a tiny total gets fewer.
    pub fn split(total: Option<u64>, streams: u32) -> Vec<Self> {
        let Some(total) = total else {
            return vec![Self { offset: 0, bytes: None }; streams as usize];
        };
        let count = total.min(streams.into());
        let edge = |index: u64| (u128::from(total) * u128::from(index) / u128::from(count)) as u64;
        (0..count).map(|i| Self { offset: edge(i), bytes: Some(edge(i + 1) - edge(i)) }).collect()
    }

    /// How much remains after `done` bytes.
    pub fn left(&self, done: u64) -> u64 {
        self.bytes.map_or(u64::MAX, |bytes| bytes.saturating_sub(done))
    }
}

/// A name that no file has, and that says where a file of that name came from.
pub fn temporary_name() -> Result<String, Error> {
    let random = getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()));
    Ok(format!("goodput-{:016x}.tmp", random.map_err(Error::cannot("get a random number"))?))
}

/// Up to and including the last `/`.
pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_cover_the_total_exactly_once() {
        for total in [1, 2, 127, 1_000_003, 5 << 30, u64::MAX] {
            for streams in [1, 3, 128] {
                let shares = Share::split(Some(total), streams);
                assert_eq!(shares.len() as u64, total.min(streams.into()));
                let end = shares.iter().fold(0, |end, share| {
                    assert!(share.offset == end && share.bytes > Some(0));
                    end + share.left(0)
                });
                assert_eq!(end, total);
            }
        }
    }
}
