//! Probes with a hop limit, and the ICMP errors that they draw.
