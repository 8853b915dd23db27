//! The largest packet that reaches the target, found by trying.

use super::log::Reply;
use model::{Hop, MtuDrop};
use os::trace::Verdict;
use session::Error;

/// What became of a packet that may not be fragmented.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeResult {
    Arrived,
    /// A router, or this host, named the most that its next link takes.
    TooBig(u32),
    Lost,
}

pub const MAX_PACKET_BYTES: u32 = 65_535;
/// Ethernet, PPPoE, GRE, VXLAN, WireGuard, cautious tunnels and the least that IPv6 allows.
const COMMON_MTUS: [u32; 7] = [1500, 1492, 1476, 1450, 1420, 1400, 1280];

/// Follows the sizes that routers name. Where packets vanish unannounced it tries the usual
/// sizes, then halves. `None` if no size was seen to arrive.
pub fn search(
    header_bytes: u32,
    mut probe: impl FnMut(u32) -> Result<Option<ProbeResult>, Error>,
) -> Result<Option<u32>, Error> {
    let (mut fits, mut too_big) = (None, MAX_PACKET_BYTES + 1);
    let mut size = MAX_PACKET_BYTES;
    loop {
        let Some(result) = probe(size)? else { return Ok(None) };
        let floor = fits.unwrap_or(header_bytes + size_of::<u32>() as u32);
        let hint = match result {
            ProbeResult::Arrived => {
                fits = Some(size);
                COMMON_MTUS.contains(&size).then_some(size + 1)
            }
            ProbeResult::TooBig(mtu) if (floor..size).contains(&mtu) => {
                too_big = mtu + 1;
                Some(mtu)
            }
            _ => {
                too_big = size;
                COMMON_MTUS.into_iter().find(|usual| *usual < size && *usual > floor)
            }
        };
        let floor = fits.unwrap_or(floor);
        if floor + 1 >= too_big {
            return Ok(fits);
        }
        size = hint.unwrap_or(floor.midpoint(too_big));
    }
}

/// Where a packet just over the path MTU stops. `probe` sends one with a hop limit. `None` if it
/// never left this host.
pub fn locate(
    hops: &[Hop],
    mut probe: impl FnMut(u8) -> Result<Option<Reply>, Error>,
) -> Result<Option<MtuDrop>, Error> {
    let refusal = probe(u8::MAX)?.filter(|reply| matches!(reply.verdict, Verdict::TooBig { .. }));
    let announced = refusal.is_some();
    if let Some(Reply { from, .. }) = refusal {
        let Some(router) = from else { return Ok(None) };
        if let Some(hop) = hops.iter().find(|hop| hop.address == Some(router)) {
            return Ok(Some(MtuDrop { after_hop: hop.ttl, before_hop: hop.ttl + 1, announced }));
        }
    }
    // A router looks at the hop limit before the size, so the one before the narrow link answers.
    let mut after_hop = 0;
    for hop in hops.iter().filter(|hop| hop.address.is_some()) {
        if probe(hop.ttl)?.is_none_or(|reply| reply.verdict != Verdict::Expired) {
            return Ok(Some(MtuDrop { after_hop, before_hop: hop.ttl, announced }));
        }
        after_hop = hop.ttl;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result and the number of sizes tried, from a host whose own link takes 9000 bytes.
    fn found(mtu: u32, beyond: ProbeResult) -> (Option<u32>, u32) {
        let mut tries = 0;
        let result = search(28, |size| {
            tries += 1;
            Ok(Some(match size {
                9001.. => ProbeResult::TooBig(9000),
                _ if size <= mtu => ProbeResult::Arrived,
                _ => beyond,
            }))
        });
        (result.unwrap(), tries)
    }

    #[test]
    fn a_named_size_is_confirmed_with_one_probe() {
        assert_eq!(found(1372, ProbeResult::TooBig(1372)), (Some(1372), 3));
    }

    #[test]
    fn every_size_is_found_behind_a_black_hole_or_a_router_that_names_nonsense() {
        for mtu in 68..=9000 {
            for beyond in [ProbeResult::Lost, ProbeResult::TooBig(0), ProbeResult::TooBig(70_000)] {
                let (result, tries) = found(mtu, beyond);
                assert!(result == Some(mtu) && tries <= 24, "{mtu}: {result:?} in {tries}");
            }
        }
        assert_eq!(found(1500, ProbeResult::Lost), (Some(1500), 4));
    }

    #[test]
    fn nothing_is_claimed_when_nothing_arrives() {
        assert_eq!(found(0, ProbeResult::Lost).0, None);
    }
}
