//! What the path does to the DSCP and ECN bits.

use super::path::Path;
use model::Role;

#[derive(Debug, Clone, Copy, Default)]
pub struct Marks {
    /// Whether a sender that is known to mark had a receiver that reads.
    pub were_read: bool,
    pub dscp: Option<RewrittenDscp>,
    /// How many datagrams were sent as ECN-capable, if none arrived so.
    pub ecn_cleared: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub struct RewrittenDscp {
    pub sent: u8,
    pub arrived: u8,
    pub changed: u64,
    pub datagrams: u64,
}

pub(super) fn of(path: &Path) -> Marks {
    let is_server = path.sender() == Role::Server;
    let mut steps = [path.light(), path.full_sized()].concat();
    // Another program may ignore the request to mark, and so does goodput on Windows.
    steps.retain(|step| {
        let host = step.run.server.as_ref().and_then(|server| server.host.as_ref());
        !is_server || host.is_some_and(|host| host.system != "windows")
    });
    let read = steps.iter().filter_map(|step| step.run.plan.tos.zip(step.stats.marks));
    let total = |keep: fn(u8) -> bool| {
        let kept = read.clone().filter(|(tos, _)| keep(*tos));
        kept.reduce(|(tos, all), (_, more)| (tos, all.plus(more)))
    };
    let dscp = total(|_| true).and_then(|(tos, marks)| {
        let (changed, datagrams) = (marks.dscp_changed, marks.datagrams);
        let arrived = marks.changed_to.filter(|_| changed >= 10 && changed > datagrams / 100)?;
        Some(RewrittenDscp { sent: tos >> 2, arrived, changed, datagrams })
    });
    let capable = total(|tos| tos & 3 != 0).map(|(_, marks)| marks);
    let cleared = capable.filter(|marks| marks.ecn_capable == 0 && marks.datagrams >= 10);
    Marks { were_read: read.count() > 0, dscp, ecn_cleared: cleared.map(|marks| marks.datagrams) }
}
