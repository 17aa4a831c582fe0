//! When a key applies, given the values of the run's other keys.

/// Gives any key's value as a cell of `runs.csv`, which is empty for an unset key.
pub type CellOf<'a> = &'a dyn Fn(&str) -> String;

/// A key whose condition does not hold has no effect on the run. A search does not draw it, a dry run points out
/// an axis of it, and the reference page states the condition.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// It completes "It applies only ...", as in "with several ranks".
    pub text: &'static str,
    pub holds: fn(CellOf) -> bool,
}
