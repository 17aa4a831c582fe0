//! Not built yet: a spec with this table is refused.

use super::{Input, Trainer};
use crate::job::Job;
use crate::record::Columns;
use crate::spec::Settings;

pub struct Senses;

impl Trainer for Senses {
    fn revision(&self) -> u32 {
        1
    }

    fn input(&self, _: &Settings) -> anyhow::Result<Input> {
        anyhow::bail!("[senses] is not built yet")
    }

    fn outputs(&self, _: &Settings) -> Vec<String> {
        Vec::new()
    }

    fn train(&self, job: &mut Job) -> anyhow::Result<Columns> {
        self.input(&job.run.settings).map(|_| Columns::new())
    }
}
