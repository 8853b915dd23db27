//! An even selection of a series of any length, in bounded memory.

#[derive(Debug, Clone)]
pub struct Downsampled<T = f32> {
    kept: Vec<T>,
    max_values: usize,
    /// One in 2^`halvings` is kept. Which one is drawn, so that a period in the series cannot
    /// favour some values.
    halvings: u32,
    random: fastrand::Rng,
    seen: u64,
    next: u64,
}

impl<T: Copy> Default for Downsampled<T> {
    fn default() -> Self {
        Self::new(2048)
    }
}

impl<T: Copy> Downsampled<T> {
    pub fn new(max_values: usize) -> Self {
        let (kept, random) = (Vec::new(), fastrand::Rng::with_seed(1));
        Self {
            kept,
            max_values: max_values.next_multiple_of(2),
            halvings: 0,
            random,
            seen: 0,
            next: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, value: T) {
        if self.seen == self.next {
            self.keep(value);
        }
        self.seen += 1;
    }

    fn keep(&mut self, value: T) {
        self.kept.push(value);
        if self.kept.len() >= self.max_values {
            for index in 0..self.kept.len() / 2 {
                self.kept[index] = self.kept[2 * index + usize::from(self.random.bool())];
            }
            self.kept.truncate(self.kept.len() / 2);
            self.halvings += 1;
        }
        self.next =
            ((self.kept.len() as u64) << self.halvings) + self.random.u64(..1 << self.halvings);
    }

    /// In the order in which they came.
    pub fn values(&self) -> &[T] {
        &self.kept
    }
}

impl Downsampled {
    pub fn seconds(&self) -> impl Iterator<Item = f64> {
        self.kept.iter().map(|value| f64::from(*value))
    }
}

#[cfg(test)]
#[test]
fn a_long_series_keeps_its_median_and_a_periodic_one_its_shares() {
    let (mut ramp, mut periodic) = (Downsampled::default(), Downsampled::default());
    for n in 0..100_000 {
        ramp.push(n as f32);
        periodic.push(n % 4 == 0);
    }
    let quantiles = model::Quantiles::of(ramp.seconds()).unwrap();
    assert!(
        quantiles.samples <= 2048 && (quantiles.median_seconds - 50_000.0).abs() < 100.0,
        "{quantiles:?}"
    );
    let hits = periodic.values().iter().filter(|hit| **hit).count() as f64;
    assert!((hits / quantiles.samples as f64 - 0.25).abs() < 0.03, "{hits}");
}
