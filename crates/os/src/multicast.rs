//! Joining and sending to multicast groups.
