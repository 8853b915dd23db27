//! A figure with the range that its evidence allows.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// With the lowest and highest of the samples that it stands for.
    pub fn within(value: f64, samples: &[f64]) -> Self {
        let each = || samples.iter().copied();
        Self { value, low: each().fold(value, f64::min), high: each().fold(value, f64::max) }
    }

    /// A share with Wilson's 95% interval. `None` of nothing.
    pub fn share(count: f64, of: f64) -> Option<Self> {
        const Z: f64 = 1.96;
        let (value, weight) = ((count / of).min(1.0), Z * Z / of);
        let margin = Z * (value * (1.0 - value) / of + weight / (4.0 * of)).sqrt();
        let bound = |sign: f64| (value + weight / 2.0 + sign * margin) / (1.0 + weight);
        (of > 0.0).then(|| Self { value, low: bound(-1.0).max(0.0), high: bound(1.0).min(1.0) })
    }

    /// The lowest as a share of the highest.
    pub fn steadiness(&self) -> f64 {
        if self.high > 0.0 { self.low / self.high } else { 1.0 }
    }
}

#[cfg(test)]
#[test]
fn a_share_has_wilsons_interval() {
    let bounds = |count, of| {
        Estimate::share(count, of).map(|it| [it.low, it.high].map(|x| (x * 1e4).round() / 1e4))
    };
    assert_eq!(bounds(10.0, 100.0), Some([0.0552, 0.1744]));
    assert_eq!(bounds(0.0, 20.0), Some([0.0, 0.1611]));
    assert_eq!(bounds(0.0, 0.0), None);
}
