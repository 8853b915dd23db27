//! Outages, and loss beyond what is normal for the path.

use super::{Fate, Subject, level::BECOMES_NORMAL_SECONDS};
use crate::stats::median;
use model::{
    Directions,
    watch::{EventKind, WatchEvent},
};
use std::collections::VecDeque;

/// Probes lost in a row for this long are an outage.
const MIN_OUTAGE_SECONDS: f64 = 0.12;
const MIN_LOSSES: usize = 3;
/// How unlikely the recent losses must be at the normal rate, to open an event and to prolong one.
const CHANCE_TO_OPEN: f64 = 1e-6;
const CHANCE_TO_PROLONG: f64 = 0.05;
/// The recent probes are those of this time, or this many.
const WINDOW: (f64, usize) = (3.0, 60);
const BLOCK_SECONDS: f64 = 5.0;

/// Lost probes that belong together.
#[derive(Debug, Clone, Copy, Default)]
struct Losses {
    first: f64,
    last: f64,
    /// Counted from the watch's first probe.
    first_number: u64,
    last_number: u64,
    count: usize,
    up: usize,
    down: usize,
    server_down: usize,
}

impl Losses {
    fn add(&mut self, at: f64, number: u64, fate: Fate) {
        if self.count == 0 {
            (self.first, self.first_number) = (at, number);
        }
        (self.last, self.last_number, self.count) = (at, number, self.count + 1);
        let goes = |way| matches!(fate, Fate::Lost(Some(ways)) if ways.includes(way));
        self.up += usize::from(goes(model::Direction::Up));
        self.down += usize::from(goes(model::Direction::Down));
        self.server_down += usize::from(fate == Fate::ServerDown);
    }

    fn direction(&self) -> Option<Directions> {
        match (self.up, self.down) {
            (0, 0) => None,
            (up, down) if up >= 4 * down => Some(Directions::Up),
            (up, down) if down >= 4 * up => Some(Directions::Down),
            _ => Some(Directions::Both),
        }
    }

    fn mean_gap(&self) -> f64 {
        (self.last - self.first) / (self.count.max(2) - 1) as f64
    }

    fn is_outage(&self) -> bool {
        self.server_down > 0 || (self.count >= 2 && self.last - self.first >= MIN_OUTAGE_SECONDS)
    }

    fn outage(&self, subject: &Subject, end: f64) -> WatchEvent {
        WatchEvent {
            direction: self.direction(),
            loss_percent: Some(100.0),
            server_down: Some(2 * self.server_down > self.count),
            ..subject.event(EventKind::Outage, self.first, end)
        }
    }

    /// Random loss began about one gap before the first that it hit, and ended one after the last.
    fn loss(&self, subject: &Subject) -> WatchEvent {
        let margin = self.mean_gap().min(0.4);
        let share = (self.count - 1) as f64 / (self.last_number - self.first_number) as f64;
        WatchEvent {
            direction: self.direction(),
            loss_percent: Some(100.0 * share),
            became_normal: self.last - self.first >= 0.9 * BECOMES_NORMAL_SECONDS,
            ..subject.event(EventKind::Loss, self.first - margin, self.last + margin)
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Block {
    start: f64,
    probes: f64,
    lost: f64,
    has_event: bool,
}

#[derive(Debug, Default)]
pub(super) struct LossDetector {
    /// The probes lost since the last answer: the first few themselves, and all in sum.
    run: Vec<(f64, Fate)>,
    run_total: Losses,
    last_at: f64,
    /// These leave outages out.
    number: u64,
    recent: VecDeque<(f64, u64, Fate)>,
    event: Option<Losses>,
    block: Block,
    blocks: VecDeque<Block>,
    normal: Option<f64>,
}

/// The chance of `count` or more where `expected` is the Poisson mean.
fn chance(count: usize, expected: f64) -> f64 {
    let terms = (1..=count).scan((-expected).exp(), |term, k| {
        Some(std::mem::replace(term, *term * expected / k as f64))
    });
    1.0 - terms.sum::<f64>()
}

impl LossDetector {
    pub fn probe(&mut self, at: f64, fate: Fate, subject: &Subject, ended: &mut Vec<WatchEvent>) {
        self.last_at = at;
        if !matches!(fate, Fate::Answered { .. }) {
            self.run_total.add(at, 0, fate);
            self.run.extend((!self.run_total.is_outage()).then_some((at, fate)));
            return;
        }
        let (run, total) = (std::mem::take(&mut self.run), std::mem::take(&mut self.run_total));
        if total.is_outage() {
            // This host may have slept between the two.
            ended.push(total.outage(subject, at.min(total.last + 5.0)));
        }
        for (at, fate) in run.into_iter().filter(|_| !total.is_outage()).chain([(at, fate)]) {
            ended.extend(self.count(at, fate).map(|event| event.loss(subject)));
        }
    }

    /// Gives the event that is over by now.
    fn count(&mut self, at: f64, fate: Fate) -> Option<Losses> {
        let is_lost = |fate: &Fate| matches!(fate, Fate::Lost(_));
        // The more losses an event has had, the longer its longest gap by chance.
        let gaps = |event: &Losses| 4.0 + 1.5 * (event.count as f64).ln();
        let quiet_seconds = |event: &Losses| (gaps(event) * event.mean_gap()).clamp(2.0, 15.0);
        let ended = self.event.take_if(|event| at - event.last > quiet_seconds(event));
        if let Some(event) = ended {
            self.recent.retain(|(at, ..)| *at > event.last);
        }
        self.learn(at, is_lost(&fate));
        self.number += 1;
        self.recent.push_back((at, self.number, fate));
        while self.recent.len() > WINDOW.1 && at - self.recent[0].0 > WINDOW.0 {
            self.recent.pop_front();
        }
        let Some(normal) = self.normal.filter(|_| is_lost(&fate)) else { return ended };
        let losses = || self.recent.iter().filter(|(.., fate)| is_lost(fate));
        let chance = chance(losses().count(), normal * self.recent.len() as f64);
        match &mut self.event {
            Some(event) if chance < CHANCE_TO_PROLONG => event.add(at, self.number, fate),
            None if losses().count() >= MIN_LOSSES && chance < CHANCE_TO_OPEN => {
                let event = self.event.insert(Losses::default());
                losses().for_each(|(at, number, fate)| event.add(*at, *number, *fate));
                let first = event.first;
                let touched = self.blocks.back_mut().filter(|_| first < self.block.start);
                touched.into_iter().for_each(|block| block.has_event = true);
            }
            _ => {}
        }
        self.block.has_event |= self.event.is_some();
        ended
    }

    /// Normal is the loss outside events, at the top of its uncertainty, or that of most of the time.
    fn learn(&mut self, at: f64, lost: bool) {
        if at - self.block.start >= BLOCK_SECONDS && self.block.probes >= WINDOW.1 as f64 {
            self.blocks.push_back(std::mem::replace(
                &mut self.block,
                Block { start: at, ..Block::default() },
            ));
            let oldest = at - 2.0 * BECOMES_NORMAL_SECONDS;
            self.blocks.retain(|block| block.start >= oldest);
            // A cluster too small to be an event is not normal either.
            let counts = Vec::from_iter(self.blocks.iter().map(|block| block.lost));
            let most = 2.0 + 4.0 * median(&counts).unwrap_or(0.0);
            let calm = self.blocks.iter().filter(|block| !block.has_event && block.lost <= most);
            let (probes, lost) =
                calm.fold((1.0, 0.0), |sum, block| (sum.0 + block.probes, sum.1 + block.lost));
            // Early on, a few events would be most of the time.
            let shares = Vec::from_iter(self.blocks.iter().map(|block| block.lost / block.probes));
            let usual = median(&shares).filter(|_| shares.len() >= 12).unwrap_or(0.0);
            self.normal = Some(usual.max((lost + 2.0 * f64::sqrt(lost)) / probes));
        }
        self.block.probes += 1.0;
        self.block.lost += f64::from(u8::from(lost));
    }

    pub fn open(&self, subject: &Subject) -> impl Iterator<Item = WatchEvent> + use<> {
        let outage = self
            .run_total
            .is_outage()
            .then(|| WatchEvent { ongoing: true, ..self.run_total.outage(subject, self.last_at) });
        let loss = self.event.map(|event| {
            let ongoing = self.last_at - event.last < 4.0 * event.mean_gap();
            WatchEvent { ongoing, became_normal: false, ..event.loss(subject) }
        });
        outage.into_iter().chain(loss)
    }
}
