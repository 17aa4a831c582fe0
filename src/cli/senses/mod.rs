//! `vecsweep label`: the sense of each occurrence in a text.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use super::topics::Trained;
use crate::models::senses::Labeller;
use crate::spec::Model;
use crate::text::spreadsheet_safe;
use crate::{corpus, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Mark each occurrence in a text with its most probable sense, as in bank#2
    #[command(after_help = "Examples:
  echo 'He drew his money from the bank.' | vecsweep label results/senses/RUN_ID
  vecsweep label results/senses/RUN_ID new.txt --format csv > labels.csv")]
    Label {
        #[command(flatten)]
        trained: Trained,
        /// How to print the labels
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The tokens, line for line
    Text,
    /// A row for each occurrence of a word that has several senses, with the sense's probability
    Csv,
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let Self::Label { trained, format } = self;
        let (folder, settings, sources) = trained.open(Model::Senses)?;
        let mut labeller = Labeller::open(&folder.0, &settings.senses)?;
        let mut out = BufWriter::new(io::stdout().lock());
        if format == Format::Csv {
            writeln!(out, "file,line,token,word,sense,probability")?;
        }
        let warnings = corpus::read_lines(sources.into_iter(), &settings.corpus, |file, line, tokens| {
            let mut labels = labeller.label(tokens).into_iter().peekable();
            if format == Format::Csv {
                // In memory, so that a closed pipe stays a plain I/O error.
                let mut rows = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
                for label in labels {
                    let (file, word) = (spreadsheet_safe(file), spreadsheet_safe(tokens[label.place]));
                    rows.serialize((
                        file,
                        line,
                        label.place + 1,
                        word,
                        label.sense,
                        format!("{:.4}", label.probability),
                    ))?;
                }
                return Ok(out.write_all(&rows.into_inner()?)?);
            }
            for (place, token) in tokens.iter().enumerate() {
                write!(out, "{}{token}", if place > 0 { " " } else { "" })?;
                if let Some(label) = labels.next_if(|label| label.place == place) {
                    write!(out, "#{}", label.sense)?;
                }
            }
            Ok(writeln!(out)?)
        })?;
        out.flush()?;
        warnings.iter().for_each(|warning| say!("warning: {warning}"));
        Ok(ExitCode::SUCCESS)
    }
}
