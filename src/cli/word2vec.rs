//! `vecsweep word2vec`: pWord2Vec's command line.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use itertools::Itertools;

use crate::cluster::Cluster;
use crate::job::Job;
use crate::models::word2vec::SkipGram;
use crate::record::{Audience, Halt, Journal, ProgressDisplay, files};
use crate::spec::{Assignment, Model, Origin, RunSpec, SpecError};
use crate::vectors::Format;
use crate::{corpus, say, sync};

#[derive(clap::Args)]
#[command(disable_help_flag = true, override_help = usage())]
pub struct Word2vec {
    /// pWord2Vec's flags and their values
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    flags: Vec<String>,
}

/// Each flag, the spec key that it sets, pWord2Vec's default, and its help.
const FLAGS: [(&str, &str, &str, &str); 20] = [
    ("-train", "corpus.path", "", "the text to train on"),
    ("-output", "", "", "where to save the vectors"),
    ("-size", "word2vec.dim", "100", "numbers in a vector"),
    ("-window", "word2vec.window", "5", "the farthest context word"),
    ("-sample", "word2vec.sample", "1e-3", "the subsampling threshold"),
    ("-negative", "word2vec.negative", "5", "negative samples a step"),
    ("-threads", "cluster.threads", "12", "threads a rank, all of which train"),
    ("-iter", "word2vec.epochs", "5", "passes over the text"),
    ("-min-count", "corpus.min_count", "5", "rarer words are dropped"),
    ("-alpha", "word2vec.learning_rate", "0.1", "the starting learning rate"),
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

struct Request {
    run: RunSpec,
    output: Option<String>,
    vocabulary: Option<String>,
    format: Format,
    verbose: bool,
}

impl Word2vec {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        if self.flags.is_empty()
            || self.flags.iter().any(|flag| ["-h", "-help", "--help"].contains(&flag.as_str()))
        {
            write!(std::io::stdout(), "{}", usage())?;
            return Ok(ExitCode::from(if self.flags.is_empty() { 2 } else { 0 }));
        }
        let cluster = Cluster::join(Cluster::launched_size())?;
        let request = match self.read(&cluster) {
            Ok(request) => request,
            // Every rank has the same flags and so the same complaint.
            Err(error) => {
                let speaks = cluster.is_root();
                cluster.leave();
                return if speaks { Err(error.into()) } else { Ok(ExitCode::SUCCESS) };
            }
        };
        let in_own_terms = |error: anyhow::Error| match error.downcast_ref::<Halt>() {
            Some(halt) => anyhow::anyhow!(halt.to_string().replace("word2vec.learning_rate", "-alpha")),
            None => error,
        };
        match train(&cluster, request).map_err(in_own_terms) {
            Err(error) if cluster.size() > 1 => {
                // If rank 0 fails too, it says why and ends this rank first.
                std::thread::sleep(Duration::from_secs(if cluster.is_root() { 0 } else { 2 }));
                say!("error: {error:#}");
                cluster.abort()
            }
            result => {
                cluster.leave();
                result.map(|()| ExitCode::SUCCESS)
            }
        }
    }

    /// As in pWord2Vec, the first mention of a flag wins.
    pub fn flags(&self) -> Result<Flags<'_>, SpecError> {
        let is_flag = |word: &str| word.starts_with('-') && word.parse::<f64>().is_err();
        let (mut found, mut words) = (Flags::default(), self.flags.iter().map(String::as_str).peekable());
        while let Some(flag) = words.next() {
            let flag = if flag.starts_with("--") { &flag[1..] } else { flag };
            match (
                FLAGS.iter().any(|known| known.0 == flag),
                words.next_if(|word| is_flag(flag) && !is_flag(word)),
            ) {
                _ if flag == "-disk" => {}
                (true, Some(value)) => drop(found.values.entry(flag).or_insert(value)),
                (true, None) => return Err(Origin::new(flag).error("it needs a value")),
                (false, _) => found.unknown.push(flag),
            }
        }
        for (flag, _, default, _) in FLAGS.into_iter().filter(|flag| !flag.2.is_empty()) {
            found.values.entry(flag).or_insert(default);
        }
        Ok(found)
    }

    fn read(&self, cluster: &Cluster) -> Result<Request, SpecError> {
        let whole = Origin::new("word2vec");
        let Flags { values, unknown } = self.flags()?;
        for flag in unknown.iter().filter(|_| cluster.is_root()) {
            say!("warning: ignoring the unknown flag {flag}");
        }
        let path = |flag| values.get(flag).map(|&path| path.to_owned());
        if !values.contains_key("-train") || path("-output").or(path("-save-vocab")).is_none() {
            return Err(whole.error("it needs -train FILE, and -output FILE or -save-vocab FILE"));
        }
        let set = |key, text: &str, origin| Assignment::new(key, &text.into(), Path::new("."), origin);
        let mut assignments = vec![
            set("cluster.ranks", &cluster.size().to_string(), whole.clone())?,
            set("corpus.on_invalid", "replace", whole.clone())?,
        ];
        for (flag, key, value) in
            FLAGS.iter().filter_map(|(flag, key, ..)| Some((*flag, *key, *values.get(flag)?)))
        {
            let text = match (flag, value.parse::<f64>()) {
                ("-sync-period", Ok(seconds)) if seconds >= 0.0 => format!("{:.6}s", seconds.max(1e-6)),
                ("-min-count", Ok(0.0)) => "1".into(),
                _ => value.into(),
            };
            if !key.is_empty() {
                assignments.push(set(key, &text, Origin::new(format!("{flag} {value}")))?);
            }
        }
        let number = |flag| {
            values[flag].parse::<i32>().map_err(|_| Origin::new(flag).error("it takes a whole number"))
        };
        Ok(Request {
            run: RunSpec::new(Model::Word2Vec, &assignments.iter().collect_vec(), &whole)?,
            output: path("-output"),
            vocabulary: path("-save-vocab"),
            format: if number("-binary")? == 0 { Format::Text } else { Format::Binary },
            verbose: number("-debug")? > 1,
        })
    }
}

fn train(
    cluster: &Cluster,
    Request { run, output, vocabulary, format, verbose }: Request,
) -> anyhow::Result<()> {
    if let Some(problem) = corpus::missing_input(&run.settings.corpus) {
        return Err(SpecError(problem).into());
    }
    let own =
        |path: &Option<String>| path.clone().filter(|_| cluster.is_root()).map(std::path::PathBuf::from);
    let (vectors_file, vocabulary_file) = (own(&output), own(&vocabulary));
    for path in vectors_file.iter().chain(&vocabulary_file) {
        files::check_writable(path).map_err(super::refusal)?;
        let is_input = |input: &std::path::PathBuf| {
            path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path))
        };
        if run.settings.corpus.path.iter().any(is_input) {
            return Err(
                SpecError(format!("{} is the training text, and is left as it is", path.display())).into()
            );
        }
    }

    let audience = if verbose && cluster.is_root() {
        Audience::Person(ProgressDisplay::default())
    } else {
        Audience::Nobody
    };
    let mut job = Job::new(run, cluster, Journal::new(audience));
    let corpus = job.open_corpus()?;
    job.journal.note(format!("{} words, {} distinct", corpus.tokens().len(), corpus.vocabulary().len()));
    if let Some(path) = vocabulary_file {
        files::write(&path, |mut out| corpus.vocabulary().write(&mut out))?;
    }
    if output.is_some() {
        let model = SkipGram::new(&mut job, &corpus)?;
        sync::train(&mut job, &model, |_, trained, _| {
            let path = vectors_file.expect("rank 0 has the path");
            model.with_embedding(trained, 0, |vectors| files::write(&path, |out| vectors.write(out, format)))
        })?;
    }
    Ok(())
}

fn usage() -> String {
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
