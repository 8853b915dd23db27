//! Keeps data that arrived during the warm-up out of the measured period.
//!
//! TCP neither delivers nor acknowledges what waits behind a lost segment. If the warm-up ends
//! meanwhile, that data is counted later, and a short test reads above the link's rate. The
//! kernel's count of the segments that arrived says how much the period can have carried.

use model::Work;
use os::tcp_info::TcpInfo;

/// The data segments that have reached the receiver, in any order.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Segments {
    count: u32,
    /// Of those, the ones behind a lost segment. Only a sender knows.
    waiting: u32,
    mss_bytes: u32,
}

impl Segments {
    pub fn of(info: TcpInfo, work: Work) -> Option<Self> {
        Some(match work {
            Work::Send => Self {
                count: info.segments_delivered?,
                waiting: info.segments_sacked?,
                mss_bytes: info.mss_bytes,
            },
            Work::Receive => Self {
                count: info.data_segments_received?,
                waiting: 0,
                mss_bytes: info.receive_mss_bytes?,
            },
        })
    }

    /// The most bytes that are known to wait behind a lost segment.
    pub fn waiting_bytes(self) -> u64 {
        u64::from(self.waiting) * u64::from(self.mss_bytes)
    }

    /// The most bytes that can have arrived since `then`. `None` if the count does not even explain
    /// the stream's `total_bytes`: it has wrapped, it is one subflow's, or a driver counts a batch
    /// as one segment.
    pub fn max_bytes_since(self, then: Self, total_bytes: u64) -> Option<u64> {
        let bytes = |count: u32| u64::from(count) * u64::from(self.mss_bytes.max(then.mss_bytes));
        self.count.checked_sub(then.count).filter(|_| bytes(self.count) >= total_bytes).map(bytes)
    }
}

#[cfg(test)]
#[test]
fn only_a_count_that_explains_the_whole_stream_bounds_a_part_of_it() {
    let [then, now] = [100, 300].map(|count| Segments { count, waiting: 0, mss_bytes: 1000 });
    assert_eq!(now.max_bytes_since(then, 300_000), Some(200_000));
    assert_eq!(now.max_bytes_since(then, 300_001), None);
    assert_eq!(then.max_bytes_since(now, 1), None);
}
