//! What a goodput end knows of its own host, as far as that bears on a rate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The counts are of the whole host, during the test.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    /// "linux", "android", "windows", "macos", "freebsd"...
    pub system: String,
    /// How far the kernel grows a TCP socket's buffers by itself.
    pub max_receive_buffer_bytes: Option<u64>,
    pub max_send_buffer_bytes: Option<u64>,
    /// The time in soft interrupts, on the core that had the most.
    pub softirq_percent: Option<u32>,
    /// Packets that found the queue between the driver and the protocols full.
    pub backlog_drops: Option<u64>,
    /// A control group's CPU quota; 100 is one core.
    pub cpu_quota_percent: Option<u32>,
    /// The share of the quota's periods in which it ran out.
    pub throttled_percent: Option<u32>,
}

/// The core on which a busy stream thread ended.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Core {
    pub number: u32,
    pub numa_node: Option<u32>,
    pub governor: Option<String>,
    /// Its clock then, as a share of its highest.
    pub frequency_percent: Option<u32>,
}
