//! A client's choice of congestion control, which the server's kernel may lack.

use model::{Plan, Run};

/// Like iperf3, a server runs such a test with its own default, and warns.
pub(crate) fn drop_if_unavailable(plan: &mut Plan, run: &mut Run) {
    if let Some(refusal) = plan.congestion.as_deref().and_then(os::options::congestion_refusal) {
        plan.congestion = None;
        run.warn("setting-ignored", format!("the server used its default, since it {refusal}"));
    }
}
