//! One end of the path: its system and its link.

use super::path::Path;
use model::{Host, Link, Role};

pub struct End {
    pub role: Role,
    pub is_goodput: bool,
    pub host: Option<Host>,
    pub link: Option<Link>,
    /// What its port counted over all the tests.
    pub errors: u64,
    /// Whether the traffic came near the speed of its port.
    pub fills_port: bool,
}

impl End {
    pub(super) fn of(path: &Path, role: Role) -> Self {
        let end = path.one.run.end(role);
        let same = path.experiments().iter().filter(|e| e.run.target == path.one.run.target);
        let errors = same.filter_map(|e| e.run.end(role)?.link.as_ref()?.errors);
        let program = end.and_then(|end| end.program.as_ref());
        Self {
            role,
            is_goodput: program.is_some_and(|name| name.starts_with("goodput")),
            host: end.and_then(|end| end.host.clone()),
            link: path.link(role).cloned(),
            errors: errors.fold(0, u64::saturating_add),
            fills_port: fills_port(path, role),
        }
    }

    pub fn name(&self) -> &'static str {
        self.role.name()
    }

    /// `None` for another program, and for a goodput that does not say.
    pub fn system(&self) -> Option<&str> {
        self.host.as_ref().map(|host| &*host.system)
    }

    pub fn may_run_linux(&self) -> bool {
        self.system().is_none_or(|system| matches!(system, "linux" | "android"))
    }
}

pub(super) fn fills_port(path: &Path, role: Role) -> bool {
    let speed = path.link(role).and_then(|link| link.speed_bits_per_second);
    let rate = path.max_rate().unwrap_or(0.0).max(path.one.rate);
    speed.is_some_and(|speed| (0.8..1.05).contains(&(rate / speed as f64)))
}
