//! Writes a report's files: the page, each plot, and the tables.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::{Report, Style, chart};
use crate::io::atomic;

impl Report {
    /// Returns the page's path.
    pub fn write(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let write = |name: &str, text: &str| {
            atomic::write(&folder.join(name), |file| file.write_all(text.as_bytes()))
        };
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        write("summary.csv", &self.tidy_summary.render(Style::Csv))?;
        write("summary.md", &self.summary.render(Style::Markdown))?;
        write("summary.tex", &self.summary.render(Style::Latex))?;
        for figure in &self.figures {
            write(&format!("{}.svg", figure.name), &figure.svg)?;
        }
        self.remove_outdated_plots(folder)?;
        write("report.html", &self.html()?)?;
        Ok(folder.join("report.html"))
    }

    fn html(&self) -> Result<String, minijinja::Error> {
        let values = context! {
            name => self.name.as_str(),
            summary => Serde(&self.summary),
            comparison => Serde(&self.comparison),
            notes => Serde(&self.notes),
            warnings => Serde(&self.warnings),
            excerpt => Serde(&self.excerpt),
            unfinished => Serde(&self.unfinished),
            fixed_settings => Serde(&self.fixed_settings),
            figures => Serde(&self.figures),
        };
        // The name's ending turns escaping on.
        Environment::new().render_named_str("page.html", include_str!("page.html"), values)
    }

    /// A plot of earlier settings must not pass for one of these. Each plot opens with its own name, so a
    /// renamed copy and anyone else's drawing are left alone.
    fn remove_outdated_plots(&self, folder: &Path) -> anyhow::Result<()> {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".svg")) else {
                continue;
            };
            let opening = chart::opening(name);
            let mut found = vec![0; opening.len()];
            if self.figures.iter().all(|figure| figure.name != name)
                && File::open(&path).and_then(|mut file| file.read_exact(&mut found)).is_ok()
                && found == opening.as_bytes()
            {
                // Another runner may have been first.
                let _ = fs::remove_file(&path);
            }
        }
        Ok(())
    }
}
