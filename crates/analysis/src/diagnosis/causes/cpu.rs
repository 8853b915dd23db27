//! A host that is never idle while the network still has room.

use crate::diagnosis::{
    Draft, Facts,
    draft::{again, percent},
    facts::limit::Limit,
};
use model::{Role, diagnosis::Cause, units::format_rate};

pub(super) fn rule(facts: &Facts) -> Option<Draft> {
    let limit = facts.limit?;
    let seen = match limit {
        Limit::Buffer { .. } => return None,
        Limit::Busy { used, waited, .. } if waited >= 0.15 => format!(
            "Its thread ran {} of the time, and waited {} for a core that other programs had.",
            percent(used),
            percent(waited)
        ),
        Limit::Busy { used, .. } => format!("Its thread used {} of a core.", percent(used)),
        Limit::SlowReader { closed } => format!(
            "Its window is large enough, but was closed {} of the time because it did not read.",
            percent(closed)
        ),
        Limit::PausedSender => {
            "It could not send UDP at the rate asked either, though nothing was \
            queued or lost: something pauses it, such as a CPU quota."
                .into()
        }
    };
    let end = facts.end(limit.busy_end(facts.sender().role)?);
    let cause = if end.role == facts.sender().role { Cause::SenderCpu } else { Cause::ReceiverCpu };
    let summary = format!("The {}'s CPU is the limit, not the network", end.name());
    let evidence = format!("One stream got {}. {seen}", format_rate(facts.rate()));
    let draft = Draft::new(facts, cause, summary, evidence).unsettles_rate().min_weight(0.35);
    // On a busy host the rate wanders, so only a clear gain is promised.
    if let Some(several) =
        facts.several.as_ref().filter(|all| all.rate.low > 1.4 * facts.one.rate.high)
    {
        let command = again(facts, "test", &format!("--streams {}", several.streams));
        let draft = match limit {
            Limit::Busy { waited, .. } if waited >= 0.15 => {
                draft.min_weight(1.0 - facts.rate() / several.rate.value).gain(format!(
                    "It depends on those programs: {} streams got {} this time.",
                    several.streams,
                    format_rate(several.rate.value)
                ))
            }
            _ => draft.expected_rate(facts.rate(), Some(several.rate.value)),
        };
        return Some(draft.command(
            Some(Role::Client),
            "Spread the work over more threads",
            command,
        ));
    }
    let draft = draft.gain("Unknown: the path is faster than this host can show.");
    let draft =
        draft.advise(format!("Stop other work on the {}, or use a faster device.", end.name()));
    Some(match end.is_goodput {
        true => draft.advise("'goodput selftest' there shows the most that it can do."),
        false => draft,
    })
}
