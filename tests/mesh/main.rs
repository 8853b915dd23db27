//! `goodput mesh` on clusters in the lab.
#![cfg(all(target_os = "linux", feature = "history"))]

mod servers;
#[cfg(feature = "agentless")]
mod ssh;

use model::mesh::Mesh;

/// TCP's payload in a full frame.
const PAYLOAD_SHARE: f64 = 1448.0 / 1514.0;

/// "Slow 10.78.0.2 Sending", and the like.
fn suspects(mesh: &Mesh) -> Vec<String> {
    let name = |one: &model::mesh::Suspect| {
        let place = one
            .host
            .iter()
            .chain(&one.peer)
            .cloned()
            .chain(one.groups.iter().map(|group| group.join("+")));
        format!(
            "{:?} {} {:?}",
            one.fault,
            Vec::from_iter(place).join(" ").replace("10.78.0.", ""),
            one.direction
        )
    };
    mesh.suspects.iter().map(name).collect()
}
