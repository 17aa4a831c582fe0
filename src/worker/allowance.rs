//! What a rank may use of a host that other runs share.

use crate::record::NeedsMemory;

/// The rest is left for the system and for the pages of the corpus.
const USABLE_FRACTION_OF_MEMORY: f64 = 0.8;

/// The default is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Allowance {
    /// The most threads that this rank keeps busy.
    pub threads: Option<usize>,
    /// The fraction of the host's memory for all the run's ranks together.
    pub memory: Option<f64>,
}

impl Allowance {
    pub(super) fn check_memory(&self, bytes: u64, host_bytes: u64) -> Result<(), NeedsMemory> {
        let fraction_of_host = bytes as f64 / (USABLE_FRACTION_OF_MEMORY * host_bytes as f64);
        match self.memory {
            Some(allowed) if fraction_of_host > allowed => Err(NeedsMemory { fraction_of_host }),
            _ => Ok(()),
        }
    }
}
