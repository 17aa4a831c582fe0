//! Turns pWord2Vec's flags into a run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::models::{CATALOG, word2vec};
use crate::spec::{Origin, RunSpec, SpecError};
use crate::vectors::Format;

/// Each flag, the spec key that it sets, pWord2Vec's default, and its help.
const FLAGS: [(&str, &str, &str, &str); 22] = [
    ("-train", "corpus.path", "", "the text to train on; - is standard input"),
    ("-output", "", "", "where to save the vectors"),
    ("-size", "word2vec.dim", "100", "numbers in a vector"),
    ("-window", "word2vec.window", "5", "the farthest context word"),
    ("-sample", "word2vec.sample", "1e-3", "the subsampling threshold"),
    ("-negative", "word2vec.negative", "5", "negative samples a step; 0 needs -hs 1"),
    ("-cbow", "", "0", "1 trains CBOW, as in word2vec.c, and 0 skip-gram"),
    ("-hs", "", "0", "1 trains with hierarchical softmax in place of negative sampling"),
    ("-threads", "cluster.threads", "12", "threads a rank, all of which train"),
    ("-iter", "word2vec.epochs", "5", "passes over the text"),
    ("-min-count", "corpus.min_count", "5", "rarer words are dropped"),
    (
        "-alpha",
        "word2vec.learning_rate",
        "0.1",
        "the starting learning rate; -cbow 1 and -hs 1 have their own defaults",
    ),
    ("-debug", "", "2", "0 or 1 hides the progress"),
    ("-binary", "", "0", "1 saves binary vectors, 0 text"),
    ("-save-vocab", "", "", "where to save the vocabulary; without -output, only count"),
    ("-read-vocab", "corpus.vocabulary", "", "use this vocabulary in place of counting"),
    ("-batch-size", "word2vec.batch_size", "11", "context words that share one draw of negatives"),
    ("-disk", "", "", "no effect: the text never has to fit in memory"),
    ("-sync-period", "sync.period", "", "seconds between syncs (default: automatic, and repeatable)"),
    ("-min-sync-words", "sync.min_words", "", "rows that every sync covers (default: automatic)"),
    ("-full-sync-times", "sync.full_syncs", "0", "forced full syncs"),
    ("-message-size", "sync.message_size", "1024", "the largest message, in MB"),
];

#[derive(Default)]
pub struct Flags<'a> {
    values: HashMap<&'a str, &'a str>,
    pub unknown: Vec<&'a str>,
}

/// What the flags ask for.
pub struct Request {
    pub run: RunSpec,
    pub output: Option<PathBuf>,
    pub vocabulary: Option<PathBuf>,
    pub format: Format,
    pub verbose: bool,
}

impl<'a> Flags<'a> {
    /// As in pWord2Vec, the first mention of a flag wins.
    pub fn parse(words: &'a [String]) -> Result<Self, SpecError> {
        let is_flag = |word: &str| word.starts_with('-') && word != "-" && word.parse::<f64>().is_err();
        let mut found = Self::default();
        let mut words = words.iter().map(String::as_str).peekable();
        while let Some(flag) = words.next() {
            let flag = if flag.starts_with("--") { &flag[1..] } else { flag };
            let value = words.next_if(|word| is_flag(flag) && !is_flag(word));
            if FLAGS.iter().all(|&(known, ..)| known != flag) {
                found.unknown.push(flag);
            } else if flag != "-disk" {
                let value = value.ok_or_else(|| Origin::new(flag).error("it needs a value"))?;
                found.values.entry(flag).or_insert(value);
            }
        }
        let is_hierarchical = found.is_on("-hs")?;
        if is_hierarchical && found.values.remove("-negative").is_some_and(|count| count != "0") {
            return Err(Origin::new("-hs 1").error("a run has one objective: give -negative 0, or -hs 0"));
        }
        if found.values.get("-negative") == Some(&"0") {
            return Err(
                Origin::new("-negative 0").error("nothing would be learned: give 1 or more, or -hs 1")
            );
        }
        // pWord2Vec has neither, so its rate was not chosen for them.
        let has_own_rate = is_hierarchical || found.is_on("-cbow")?;
        for (flag, _, default, _) in FLAGS.into_iter().filter(|flag| !flag.2.is_empty()) {
            if !(flag == "-alpha" && has_own_rate) {
                found.values.entry(flag).or_insert(default);
            }
        }
        Ok(found)
    }

    /// A flag that is not given is 0.
    fn number(&self, flag: &str) -> Result<i32, SpecError> {
        let value = self.values.get(flag).unwrap_or(&"0");
        value.parse().map_err(|_| Origin::new(flag).error("it takes a whole number"))
    }

    fn is_on(&self, flag: &str) -> Result<bool, SpecError> {
        Ok(self.number(flag)? != 0)
    }

    pub fn request(&self, ranks: usize) -> Result<Request, SpecError> {
        let command = Origin::new("word2vec");
        let values = &self.values;
        let path = |flag| values.get(flag).map(PathBuf::from);
        if !values.contains_key("-train") || path("-output").or(path("-save-vocab")).is_none() {
            return Err(command.error("it needs -train FILE, and -output FILE or -save-vocab FILE"));
        }
        let set = |key, text: &str, origin| CATALOG.assign(key, &text.into(), Path::new("."), origin);
        let mut assignments = vec![
            set("cluster.ranks", &ranks.to_string(), command.clone())?,
            set("corpus.on_invalid", "replace", command.clone())?,
        ];
        for (flag, key, ..) in FLAGS.into_iter().filter(|(_, key, ..)| !key.is_empty()) {
            let Some(&value) = values.get(flag) else { continue };
            let text = match (flag, value.parse::<f64>()) {
                ("-sync-period", Ok(seconds)) if seconds >= 0.0 => format!("{:.6}s", seconds.max(1e-6)),
                ("-min-count", Ok(0.0)) => "1".into(),
                _ => value.into(),
            };
            assignments.push(set(key, &text, Origin::new(format!("{flag} {value}")))?);
        }
        for (flag, key, value) in
            [("-cbow", "word2vec.architecture", "cbow"), ("-hs", "word2vec.objective", "hierarchical")]
        {
            if self.is_on(flag)? {
                assignments.push(set(key, value, Origin::new(flag))?);
            }
        }
        Ok(Request {
            run: RunSpec::new(&CATALOG, &word2vec::MODEL, &assignments.iter().collect_vec(), &command)?,
            output: path("-output"),
            vocabulary: path("-save-vocab"),
            format: if self.is_on("-binary")? { Format::Binary } else { Format::Text },
            verbose: self.number("-debug")? > 1,
        })
    }
}

pub fn usage() -> String {
    let flags = FLAGS.iter().map(|(flag, _, default, help)| match *default {
        "" => format!("  {flag:17} {help}\n"),
        _ => format!("  {flag:17} {help} (default: {default})\n"),
    });
    format!(
        "Train with pWord2Vec's flags, alone or under your own mpirun or srun\n\n{}\nExamples:\n  \
         vecsweep word2vec -train text8 -output vectors.txt -size 200 -threads 4\n  \
         mpirun -n 4 --bind-to none vecsweep word2vec -train text8 -output vectors.bin -binary 1 -threads 8\n",
        flags.format("")
    )
}
