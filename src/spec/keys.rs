//! The keys that models share. Each model declares its own in the same form.
//!
//! Validation, defaults, run ids, `runs.csv` and the reference page all read these tables.

use super::condition::Condition;
use super::value_type::ValueType::{self, *};

/// How a key enters the run id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Its value decides the trained model.
    Hashed,
    /// It names an input, whose content stands in for it.
    Input,
    /// The model is the same whatever it says.
    NotHashed,
}

/// A row of the key table.
#[derive(Clone, Debug)]
pub struct Key {
    pub name: &'static str,
    pub value_type: ValueType,
    /// As TOML; empty for a key that may stay unset.
    pub default: &'static str,
    pub role: Role,
    pub description: &'static str,
    /// Without one, it applies to every run of a model that uses it.
    pub condition: Option<Condition>,
}

impl Key {
    /// For a key such as `external.options.*`, which stands for any name in place of the star, what precedes that.
    pub fn open_prefix(&self) -> Option<&'static str> {
        self.name.strip_suffix('*')
    }

    /// Its description with its condition, for the reference page and the schema.
    pub fn meaning(&self) -> String {
        let condition = self.condition.map(|condition| format!(" It applies only {}.", condition.text));
        format!("{}{}", self.description, condition.unwrap_or_default())
    }

    /// The table's name and the name within it. Top-level keys have an empty table.
    pub fn split(&self) -> (&'static str, &'static str) {
        self.name.split_once('.').unwrap_or(("", self.name))
    }
}

/// Whether a name may stand in place of an open key's star.
pub(crate) fn is_open_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// A run has one of these, so setting either replaces the other.
pub(super) const CORPUS_SOURCES: [&str; 2] = ["corpus.path", "corpus.synthetic"];

/// Whether a value for `later` takes the place of one for `earlier`.
pub(super) fn replaces(later: &str, earlier: &str) -> bool {
    later == earlier || [later, earlier].iter().all(|name| CORPUS_SOURCES.contains(name))
}

/// The `[sync]` defaults of word vector models up to their revision 2.
pub(crate) const FORMER_SYNC_DEFAULTS: &[(u32, &str, &str)] =
    &[(2, "sync.wire", "bf16"), (2, "sync.placement", "replicated")];

pub(crate) const MANY: i64 = i64::MAX;
pub(crate) const AUTO: ValueType = Choice(&["auto"]);
const AUTO_OR_NEVER: ValueType = Choice(&["auto", "never"]);
const NEVER: ValueType = Choice(&["never"]);

const SYNTHETIC: Condition =
    Condition { text: "with `corpus.synthetic`", holds: |cell| !cell("corpus.synthetic").is_empty() };
const SEVERAL_RANKS: Condition =
    Condition { text: "with several ranks", holds: |cell| cell("cluster.ranks") != "1" };
const SEVERAL_REPLICAS: Condition = Condition {
    text: "with several ranks or replicas",
    holds: |cell| {
        (SEVERAL_RANKS.holds)(cell) || (cell("cluster.threads") != "1" && cell("cluster.replicas") != "1")
    },
};
const CYCLE: Condition = Condition {
    text: "with a `sync.cycle` and several ranks or replicas",
    holds: |cell| {
        let is_doubling = cell("sync.cycle") == "never"
            || (cell("sync.cycle") == "auto" && cell("sync.min_words") != "auto");
        !is_doubling && (SEVERAL_REPLICAS.holds)(cell)
    },
};

/// Makes a table of keys from lines of the form `Role "table.name": form, "default", "description";`.
/// A key that does not always apply has `, only CONDITION` after its description.
macro_rules! keys {
    ($($role:ident $name:literal: $value_type:expr, $default:literal, $description:literal $(, only $condition:expr)?;)*) => {
        &[$($crate::spec::Key {
            name: $name,
            value_type: $value_type,
            default: $default,
            role: $crate::spec::Role::$role,
            description: $description,
            condition: $crate::spec::keys!(@optional $($condition)?),
        }),*]
    };
    (@optional) => { None };
    (@optional $condition:expr) => { Some($condition) };
}

pub(crate) use keys;

pub(super) const INPUT_KEYS: &[Key] = keys! {
    Hashed "seed": Integer(0, MANY), "1", "The source of all randomness in training.";

    Input "corpus.path": List(&Path), "", "Files, folders or globs; plain or compressed. `-` is standard input.";
    Hashed "corpus.synthetic": Words, "", "Generate this much text with word groups and endings for a model to find, in place of `path`.";
    Hashed "corpus.synthetic_vocabulary": Integer(16, 100_000_000), "2000", "Distinct words in the generated text.", only SYNTHETIC;
    Hashed "corpus.format": Choice(&["lines", "jsonl", "table", "ldac", "mm", "contexts"]), "'lines'",
        "Plain text, JSON Lines, or a table in CSV, TSV or Parquet. The others hold counted terms, for `[topics]`.";
    Hashed "corpus.text_column": Column, "", "The column or key that holds the text of `jsonl` or `table`. Unset, it is the one named `text`.";
    Hashed "corpus.min_count": Integer(1, MANY), "5", "Rarer words are dropped.";
    Hashed "corpus.tokenize": Choice(&["whitespace", "words"]), "'whitespace'",
        "`words` takes lower-cased Unicode words from raw prose.";
    Input "corpus.vocabulary": Path, "", "A file of `word count` lines, used in place of counting.";
    Hashed "corpus.max_vocabulary": Integer(1, MANY), "", "Keep only this many of the most frequent words.";
    Input "corpus.stop_words": Path, "", "A file of words to drop.";
    Hashed "corpus.phrases": Integer(0, 8), "0", "Passes that join frequent neighbours, as in `new_york`. Each pass may join the phrases of those before it.";
    Hashed "corpus.phrase_score": Choice(&["word2phrase", "npmi"]), "'word2phrase'", "How a pair of neighbours is scored.";
    Hashed "corpus.phrase_threshold": List(&Number(-1.0, 1e9)), "",
        "A pair with a higher score is a phrase. A list has a value for each pass. Unset, it is 10, or 0.5 for `npmi`.";
    Hashed "corpus.phrase_min_count": Integer(1, MANY), "", "A rarer pair is no phrase. Unset, it is `min_count`.";
    Hashed "corpus.encoding": Encoding, "'utf-8'", "The corpus's encoding. A byte-order mark overrides it.";
    Hashed "corpus.on_invalid": Choice(&["error", "replace", "skip"]), "'error'",
        "What to do with bytes that do not decode.";
    NotHashed "corpus.digest": Text, "", "Refuse any corpus whose `corpus_digest` differs.";
};

pub(super) const RUNNING_KEYS: &[Key] = keys! {
    Hashed "cluster.ranks": Integer(1, 65_536), "1", "MPI processes.";
    Hashed "cluster.threads": Either(&AUTO, &Integer(1, 4_096)), "'auto'",
        "Training threads a rank; `auto` divides a host's usable cores among its ranks, and uses fewer for word vectors on a small corpus.";
    Hashed "cluster.replicas": Either(&AUTO, &Integer(1, 4_096)), "'auto'",
        "The replicas of the model on each rank. `auto` gives each thread its own, and with 1 all threads train one model without locks, as in Hogwild.";
    Hashed "cluster.ranks_per_host": Integer(1, 65_536), "", "Unset, it is 1 in a Slurm submission, and otherwise as few as the hosts allow.";

    Hashed "sync.period": Either(&AUTO, &Period), "'auto'",
        "How much each rank trains between two syncs, as a number of words or as a time.";
    Hashed "sync.ramp": Either(&AUTO, &Flag), "'auto'",
        "Whether periods in words start short and grow tenfold over the run, with the same mean. `auto` ramps an automatic period, unless the run has a single replica or is very long.";
    Hashed "sync.min_words": Either(&Choice(&["auto", "all"]), &Integer(1, MANY)), "'auto'",
        "This many of the most frequent rows are merged at every sync, if `min_interval` is 1. Beyond them, each doubling of the row number halves how often a row is merged.", only SEVERAL_REPLICAS;
    Hashed "sync.cycle": Either(&AUTO_OR_NEVER, &Integer(1, 1 << 30)), "'auto'",
        "Even the rarest row is merged at least once in this many syncs, and rare rows take turns so that all syncs are about the same size. `never` gives pWord2Vec's doubling schedule, and so does `auto` when `min_words` is set.", only SEVERAL_REPLICAS;
    Hashed "sync.min_interval": Either(&AUTO, &Integer(1, 1 << 20)), "'auto'",
        "Even the most frequent rows are merged only once in this many syncs. With a value of N, the first N × `min_words` rows are split into N groups, and each sync merges one group. It counts as the cycle if that is shorter. `auto` is 1 on one rank, without overlap, or when `period` or `min_words` is set; otherwise it is 2 to 6.", only CYCLE;
    Hashed "sync.full_every": Either(&AUTO_OR_NEVER, &Integer(1, MANY)), "'auto'",
        "One sync in this many merges every row while training waits. `auto` is `never`, unless the replicas are too large for a checkpoint to hold.", only SEVERAL_REPLICAS;
    Hashed "sync.full_syncs": Integer(0, 1_000_000), "0",
        "This many further full syncs are spread evenly over the run. A run always ends with one more.", only SEVERAL_REPLICAS;
    Hashed "sync.full_sync_at": List(&Number(0.0, 1.0)), "",
        "Further full syncs take place at these fractions of the run.", only SEVERAL_REPLICAS;
    Hashed "sync.message_size": Bytes, "'1024MB'",
        "No single message is larger than this. More data is sent in several messages.", only SEVERAL_RANKS;
    Hashed "sync.merge": Choice(&["adaptive", "average"]), "'adaptive'",
        "How the replicas' changes to a row are combined. `adaptive` adds independent changes and counts those that agree about once; `average` takes their mean.", only SEVERAL_REPLICAS;
    Hashed "sync.overlap": Flag, "true",
        "Whether training goes on while a sync's messages are in flight between ranks.", only SEVERAL_RANKS;
    Hashed "sync.wire": Choice(&["bf16", "f32", "int8"]), "'int8'",
        "The number format in which changes are sent between ranks.", only SEVERAL_RANKS;
    Hashed "sync.rows": Choice(&["touched", "all"]), "'touched'",
        "Whether a rank sends only those of a sync's rows that training has touched, or all of them.", only SEVERAL_RANKS;
    Hashed "sync.placement": Choice(&["tiered", "replicated", "sharded"]), "'tiered'",
        "Which rows every rank keeps: the frequent ones, all, or hardly any. A rank pulls any other row from its owner when it needs it.", only SEVERAL_RANKS;
    Hashed "sync.replica_rows": Either(&Choice(&["auto", "all"]), &Integer(0, MANY)), "'auto'",
        "The leading rows that each replica within a rank keeps. A thread copies any other row only when it needs it.", only SEVERAL_REPLICAS;

    NotHashed "output.format": Choice(&["binary", "text", "npy", "fasttext", "none"]), "'binary'",
        "The vectors' file format. `fasttext` writes fastText's model beside binary vectors.";
    NotHashed "output.context_vectors": Flag, "false", "Also write the output matrix.";

    NotHashed "eval.analogies": List(&Path), "", "Analogy sets to score.";
    NotHashed "eval.similarity": List(&Path), "", "Word-similarity sets to score.";
    NotHashed "eval.analogy_columns": List(&Column), "", "The columns of a question's four words, in each analogy set that has them.";
    NotHashed "eval.similarity_columns": List(&Column), "", "The columns of the two words and the rating, in each similarity set that has them.";
    NotHashed "eval.restrict_vocab": Integer(1, MANY), "300000", "Score with only this many leading words.";
    NotHashed "eval.during": Integer(0, 10_000), "0", "Also score this many times during training, with the clock stopped.";

    NotHashed "checkpoint.every": Either(&NEVER, &Time), "'10min'", "The least time between two checkpoints.";

    NotHashed "limits.time": Either(&NEVER, &Time), "'never'", "Stop a run that takes longer.";
    NotHashed "limits.stall": Either(&NEVER, &Time), "'30min'", "Stop a run that makes no progress for this long.";
};
