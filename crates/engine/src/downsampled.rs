//! An even selection of a series of any length, in bounded memory.

#[derive(Debug, Clone, Default)]
pub struct Downsampled {
    kept: Vec<f32>,
    /// One in 2^`halvings` is kept.
    halvings: u32,
    seen: u64,
}

impl Downsampled {
    const MAX_VALUES: usize = 2048;

    pub fn push(&mut self, value: f64) {
        if self.kept.len() >= Self::MAX_VALUES {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
        if self.seen.is_multiple_of(1 << self.halvings) {
            self.kept.push(value as f32);
        }
        self.seen += 1;
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.kept.iter().map(|value| f64::from(*value))
    }
}

#[cfg(test)]
#[test]
fn a_long_series_keeps_its_median() {
    let mut series = Downsampled::default();
    (0..100_000).for_each(|n| series.push(n.into()));
    let quantiles = model::Quantiles::of(series.values()).unwrap();
    assert!(
        quantiles.samples <= 2048 && (quantiles.median_seconds - 50_000.0).abs() < 100.0,
        "{quantiles:?}"
    );
}
