//! Every spec key, once; the models' own are in `models/`.
//! Validation, defaults, run ids, `runs.csv` and the reference page all read this table.

use std::sync::LazyLock;

use super::form::Form::{self, *};
use super::models;

/// How a key enters the run id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Its value decides the trained model.
    Decides,
    /// It names an input, whose content stands in for it.
    Input,
    /// The model is the same whatever it says.
    Aside,
}

/// A row of the key table.
#[derive(Clone, Debug)]
pub struct Key {
    pub name: &'static str,
    pub form: Form,
    /// As TOML; empty for a key that may stay unset.
    pub default: &'static str,
    pub role: Role,
    pub meaning: &'static str,
}

impl Key {
    pub fn named(name: &str) -> Option<&'static Key> {
        KEYS.iter().find(|key| key.name == name)
    }

    /// The table's name and the name within it. Top-level keys have an empty table.
    pub fn split(&self) -> (&'static str, &'static str) {
        self.name.split_once('.').unwrap_or(("", self.name))
    }
}

/// A run has one of these, so setting either replaces the other.
pub(super) const CORPUS_SOURCES: [&str; 2] = ["corpus.path", "corpus.synthetic"];

/// Whether a value for `later` takes the place of one for `earlier`.
pub(super) fn replaces(later: &str, earlier: &str) -> bool {
    later == earlier || [later, earlier].iter().all(|name| CORPUS_SOURCES.contains(name))
}

pub(super) const MANY: i64 = i64::MAX;
pub(super) const AUTO: Form = Choice(&["auto"]);
const AUTO_OR_NEVER: Form = Choice(&["auto", "never"]);
const NEVER: Form = Choice(&["never"]);

macro_rules! keys {
    ($($role:ident $name:literal: $form:expr, $default:literal, $meaning:literal;)*) => {
        &[$(Key { name: $name, form: $form, default: $default, role: $crate::spec::Role::$role, meaning: $meaning }),*]
    };
}

pub(super) use keys;

/// Every key, in the reference's order.
pub static KEYS: LazyLock<Vec<Key>> =
    LazyLock::new(|| [&[INPUT], models::KEYS, &[RUNNING]].concat().concat());

const INPUT: &[Key] = keys! {
    Decides "seed": Whole(0, MANY), "1", "The source of all randomness in training.";

    Input "corpus.path": List(&Path), "", "Files, folders or globs; plain or compressed.";
    Decides "corpus.synthetic": Words, "", "Generate this much text with planted structure, in place of `path`.";
    Decides "corpus.synthetic_vocabulary": Whole(16, 100_000_000), "2000", "Distinct words in the generated text.";
    Decides "corpus.format": Choice(&["lines", "ldac", "contexts"]), "'lines'",
        "Text, or for `[topics]` one of two formats of counted terms.";
    Decides "corpus.min_count": Whole(1, MANY), "5", "Rarer words are dropped.";
    Decides "corpus.tokenize": Choice(&["whitespace", "words"]), "'whitespace'",
        "`words` takes lower-cased Unicode words from raw prose.";
    Input "corpus.vocabulary": Path, "", "A file of `word count` lines, used in place of counting.";
    Decides "corpus.max_vocabulary": Whole(1, MANY), "", "Keep only this many of the most frequent words.";
    Input "corpus.stop_words": Path, "", "A file of words to drop.";
    Decides "corpus.encoding": Encoding, "'utf-8'", "The corpus's encoding. A byte-order mark overrides it.";
    Decides "corpus.on_invalid": Choice(&["error", "replace", "skip"]), "'error'",
        "What to do with bytes that do not decode.";
    Aside "corpus.digest": Text, "", "Refuse any corpus whose `corpus_digest` differs.";
};

const RUNNING: &[Key] = keys! {
    Decides "cluster.ranks": Whole(1, 65_536), "1", "MPI processes.";
    Decides "cluster.threads": Either(&AUTO, &Whole(1, 4_096)), "'auto'",
        "Training threads a rank; `auto` divides a host's usable cores among its ranks.";
    Decides "cluster.replicas": Either(&AUTO, &Whole(1, 4_096)), "'auto'",
        "Copies of the model a rank; `auto` is one a thread while they fit, and 1 is Hogwild.";
    Decides "cluster.ranks_per_host": Whole(1, 65_536), "", "Unset, it is 1 in a Slurm submission, and otherwise as few as the hosts allow.";

    Decides "sync.period": Either(&AUTO, &Period), "'auto'", "A rank's training between two syncs.";
    Decides "sync.ramp": Either(&AUTO, &Flag), "'auto'",
        "Periods in words start short and grow tenfold over the run, with the same mean. `auto` ramps an automatic period when replicas merge.";
    Decides "sync.min_words": Either(&Choice(&["auto", "all"]), &Whole(1, MANY)), "'auto'",
        "Leading rows that every sync covers. Each doubling of the row number halves how often a row is covered.";
    Decides "sync.cycle": Either(&AUTO_OR_NEVER, &Whole(1, 1 << 30)), "'auto'",
        "Cover every row within this many syncs, with rare rows spread evenly over them. `never` gives pWord2Vec's bursts, as does `auto` when `min_words` is set.";
    Decides "sync.min_interval": Either(&AUTO, &Whole(1, 1 << 20)), "'auto'",
        "The fewest syncs between two merges of a row, given a cycle that is longer: this many times `min_words` leading rows take turns. `auto` is 1 when `period` or `min_words` is set.";
    Decides "sync.full_every": Either(&AUTO_OR_NEVER, &Whole(1, MANY)), "'auto'",
        "Syncs from one full sync, where a checkpoint can be taken, to the next.";
    Decides "sync.full_syncs": Whole(0, 1_000_000), "0", "Forced full syncs, evenly spread. A run always ends with one more.";
    Decides "sync.full_sync_at": List(&Number(0.0, 1.0)), "", "Forced full syncs at these shares of the run.";
    Decides "sync.message_size": Bytes, "'1024MB'", "The largest single message.";
    Decides "sync.merge": Choice(&["adaptive", "average"]), "'adaptive'", "How the replicas' changes combine.";
    Decides "sync.overlap": Flag, "true", "Keep training while a sync travels.";
    Decides "sync.wire": Choice(&["bf16", "f32", "int8"]), "'bf16'", "The number format between ranks.";
    Decides "sync.rows": Choice(&["touched", "all"]), "'touched'", "Which of a sync's rows travel.";
    Decides "sync.placement": Choice(&["replicated", "sharded"]), "'replicated'",
        "`sharded`: each rank owns a slice of the rows, and requests the others for each period.";

    Aside "output.format": Choice(&["binary", "text", "npy", "none"]), "'binary'", "The vectors' file format.";
    Aside "output.context_vectors": Flag, "false", "Also write the output matrix.";

    Aside "eval.analogies": List(&Path), "", "Analogy sets to score.";
    Aside "eval.similarity": List(&Path), "", "Word-similarity sets to score.";
    Aside "eval.restrict_vocab": Whole(1, MANY), "300000", "Score with only this many leading words.";
    Aside "eval.during": Whole(0, 10_000), "0", "Also score this many times during training, with the clock stopped.";

    Aside "checkpoint.every": Either(&NEVER, &Time), "'10min'", "The least time between two checkpoints.";

    Aside "limits.time": Either(&NEVER, &Time), "'never'", "Stop a run that takes longer.";
    Aside "limits.stall": Either(&NEVER, &Time), "'30min'", "Stop a run that makes no progress for this long.";
};
