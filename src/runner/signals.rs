//! Ctrl-C, and a scheduler's warnings.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

#[derive(Default)]
pub struct Signals {
    pressed: Arc<AtomicBool>,
    warned: Arc<AtomicBool>,
    presses: AtomicU32,
}

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        let signals = Self::default();
        for (signal, flag) in
            [(SIGINT, &signals.pressed), (SIGTERM, &signals.warned), (SIGUSR1, &signals.warned)]
        {
            signal_hook::flag::register(signal, flag.clone())?;
        }
        Ok(signals)
    }

    fn presses(&self) -> u32 {
        let new = u32::from(self.pressed.swap(false, Ordering::Relaxed));
        self.presses.fetch_add(new, Ordering::Relaxed) + new
    }

    /// Take a checkpoint and stop.
    pub fn want_stop(&self) -> bool {
        self.presses() > 0 || self.warned.load(Ordering::Relaxed)
    }

    /// Stop without waiting for the checkpoint.
    pub fn want_immediate_stop(&self) -> bool {
        self.presses() > 1
    }
}
