//! Passes a stream of jobs through three stages. The middle one runs in parallel, and the outer ones see the jobs one
//! at a time and in the same order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex};

use anyhow::{Result, anyhow};
use rayon::prelude::*;

/// Each lane carries one job at a time through `take`, `work` and `put`, until `take` returns false.
/// Of several errors the earliest job's is returned. No stage may call rayon, which could make a thread
/// wait for its own turn.
pub fn run<Lane: Send>(
    lanes: &mut [Lane],
    take: impl FnMut(&mut Lane) -> Result<bool> + Send,
    work: impl Fn(&mut Lane) -> Result<()> + Sync,
    put: impl FnMut(&mut Lane) -> Result<()> + Send,
) -> Result<()> {
    let entrance = Mutex::new(Gate { stage: take, turn: 0, state: true });
    let exit = Mutex::new(Gate { stage: put, turn: 0, state: Ok(()) });
    let turn_passed = Condvar::new();
    lanes.par_iter_mut().with_max_len(1).for_each(|lane| {
        loop {
            // The entrance's state is whether more jobs may come, and the exit's is the first error.
            let mut gate = entrance.lock().expect(NO_PANIC);
            let taken = if gate.state { catch_panic(|| (gate.stage)(lane)) } else { Ok(false) };
            gate.state = matches!(taken, Ok(true));
            if matches!(taken, Ok(false)) {
                return;
            }
            let ticket = gate.turn;
            gate.turn += 1;
            drop(gate);

            let worked = taken.and_then(|_| catch_panic(|| work(lane)));

            let gate = exit.lock().expect(NO_PANIC);
            let mut gate = turn_passed.wait_while(gate, |gate| gate.turn != ticket).expect(NO_PANIC);
            if gate.state.is_ok() {
                gate.state = worked.and_then(|()| catch_panic(|| (gate.stage)(lane)));
            }
            gate.turn += 1;
            turn_passed.notify_all();
            if gate.state.is_err() {
                return;
            }
        }
    });
    exit.into_inner().expect(NO_PANIC).state
}

/// A stage that one lane passes at a time. `turn` numbers the jobs.
struct Gate<Stage, State> {
    stage: Stage,
    turn: u64,
    state: State,
}

const NO_PANIC: &str = "no panic escapes a stage";

/// A lane that unwound would leave the others waiting for its turn.
fn catch_panic<T>(stage: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(stage)).unwrap_or_else(|_| Err(anyhow!("a thread panicked")))
}
