//! What arrived against what was sent, for each step of a capacity search.

use super::{
    axis::{Axis, extent},
    chart::{self, Point, Trace},
    svg::Figure,
};
use crate::output::Unit;
use analysis::capacity::{Phase, Step, Verdict};
use model::Metric;

pub fn capacity(steps: &[Step]) -> Option<Figure> {
    let steps = Vec::from_iter(steps.iter().filter(|step| step.phase != Phase::Train));
    let highest = steps.iter().map(|step| step.sent_bits_per_second).reduce(f64::max)?;
    let unit = Unit::choose(Metric::Rate, [highest]);
    let dot = |step: &&Step| {
        let [sent, arrived] = [step.sent_bits_per_second, step.received_bits_per_second];
        let tooltip = format!("{} of {} arrived", unit.text(arrived), unit.text(sent));
        let colour = usize::from(!matches!(step.verdict, Verdict::Passed | Verdict::SenderLimited));
        Trace {
            colour,
            points: vec![Point { x: unit.scale(sent), y: unit.scale(arrived), bar: None, tooltip }],
        }
    };
    let traces = Vec::from_iter(steps.iter().map(dot));
    let axis =
        |what, highest| Axis::linear(format!("{what} ({})", unit.name), 0.0, unit.scale(highest));
    let (_, arrived) = extent(steps.iter().map(|step| step.received_bits_per_second));
    Some(Figure::new("What arrived of what was sent", "A dot for each step", |figure| {
        figure.legend(&["passed".into(), "loss or delay".into()]);
        chart::draw(figure, &axis("sent", highest), &axis("arrived", arrived), &traces);
    }))
}
