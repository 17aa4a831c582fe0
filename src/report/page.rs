//! Writes a report's files: the page, each plot, and the tables.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use minijinja::Environment;
use minijinja::value::Serde;

use super::chart;
use super::contents::{Options, Report};
use super::table::Style;
use crate::io::atomic;
use crate::spec::Catalog;

/// Writes `report.html`, its plots and its tables into the experiment's folder, and returns the page's path.
pub fn write_report(catalog: &'static Catalog, experiment_dir: &Path) -> anyhow::Result<PathBuf> {
    Report::build(catalog, experiment_dir, &Options::default())?.write(experiment_dir)
}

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
        // The template's name ends in .html, which turns escaping on.
        let page =
            Environment::new().render_named_str("page.html", include_str!("page.html"), Serde(self))?;
        write("report.html", &page)?;
        Ok(folder.join("report.html"))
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
