//! The recorder of a build without a history.

use super::Saved;
use model::{Run, diagnosis::Diagnosis, series::Series};

#[derive(Debug, Clone, Copy, Default)]
pub struct Recorder(());

impl Recorder {
    pub fn record(&self, _: &mut Run) -> Option<Saved> {
        None
    }

    pub fn record_diagnosis(&self, _: &mut Diagnosis) -> Option<Saved> {
        None
    }

    pub fn begin_study(&mut self, _: &mut Series) {}

    pub fn record_in_study(&self, _: &mut Run, _: &str, _: usize) {}

    pub fn is_enabled(&self) -> bool {
        false
    }
}
