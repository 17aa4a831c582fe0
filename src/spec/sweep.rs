//! Expands a spec's axes into its runs.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;

use super::assignment::Assignment;
use super::baselines::split_by_model;
use super::catalog::{Catalog, Model};
use super::document;
use super::error::{Origin, SpecError};
use super::expect::Expectation;
use super::keys::Key;
use super::layers::Layers;
use super::run::RunSpec;

const MAX_RUNS: usize = 100_000;

/// A spec file's runs.
pub struct Sweep {
    /// The spec file's stem, which names its results folder.
    pub name: String,
    /// Every point's first seed comes before any point's second.
    pub runs: Vec<RunSpec>,
    /// The keys that differ between runs.
    pub axes: Vec<&'static Key>,
    pub(crate) expectations: Vec<Expectation>,
}

impl Sweep {
    /// Reads a spec, lays the `--set` options over it and validates every run.
    pub fn load(catalog: &'static Catalog, path: &Path, options: &[String]) -> Result<Self, SpecError> {
        let mut layers = Layers::new(catalog);
        layers.add_file(path, &mut Vec::new())?;
        options.iter().try_for_each(|option| layers.add_option(option))?;
        let whole = Origin::new(path.display());
        let runs = expand_each_model(&layers, &whole)?;
        let varies = |key: &&Key| !runs.iter().map(|run| run.value(key.name)).all_equal();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if ["", ".", ".."].contains(&&*name) {
            return Err(whole.error(format!("a results folder cannot be called `{name}`: rename the spec")));
        }
        let axes = runs.iter().flat_map(RunSpec::keys).unique_by(|key| key.name).filter(varies).collect();
        Ok(Self { name, axes, runs, expectations: layers.expect })
    }

    /// Tells `run` from the others, as in `seed=2 sync.merge=average`.
    pub fn label(&self, run: &RunSpec) -> String {
        let own = self.axes.iter().filter(|axis| run.keys().any(|key| key.name == axis.name));
        own.map(|key| format!("{}={}", key.name, run.cell(key.name))).join(" ")
    }
}

impl RunSpec {
    /// Reads what `to_toml` wrote. Runs travel in this form to other ranks and to jobs that start later.
    pub fn from_toml(catalog: &'static Catalog, text: &str) -> Result<Self, SpecError> {
        let origin = Origin::new("a saved run");
        let mut layers = Layers::new(catalog);
        layers.add_entries(document::parse(text, &|_| origin.clone())?, Path::new("/"))?;
        Ok(expand(&layers, &origin)?.swap_remove(0))
    }
}

fn expand_each_model(layers: &Layers, whole: &Origin) -> Result<Vec<RunSpec>, SpecError> {
    let by_model = split_by_model(layers)?;
    let mut runs: Vec<_> = by_model.iter().map(|layers| expand(layers, whole)).flatten_ok().try_collect()?;
    let turns: HashMap<_, _> = runs.iter().map(|run| run.settings().seed).unique().zip(0..).collect();
    runs.sort_by_cached_key(|run| turns[&run.settings().seed]);
    Ok(runs)
}

fn expand(layers: &Layers, whole: &Origin) -> Result<Vec<RunSpec>, SpecError> {
    let model = the_model(layers, whole)?;
    let conditions = layers.exclude.iter().chain(layers.expect.iter().map(|expect| &expect.only));
    conditions.flatten().try_for_each(|condition| condition.check_applies_to(model))?;
    let axes = axes(layers)?;
    let seeds = layers.grid.iter().find(|axis| axis[0].key.name == "seed");
    let included = layers.include.len() * seeds.map_or(1, Vec::len);
    let count = axes.iter().map(|axis| axis.len() as f64).product::<f64>() + included as f64;
    if count > MAX_RUNS as f64 {
        return Err(whole.error(format!("the sweep has {count} runs, and the limit is {MAX_RUNS}")));
    }
    let run_at = |point: Vec<&Assignment>| {
        RunSpec::new(layers.catalog, model, &layers.fixed.iter().chain(point).collect_vec(), whole)
    };

    let mut runs = Vec::new();
    for point in axes.iter().multi_cartesian_product() {
        let point = point.into_iter().flatten().copied().collect_vec();
        // Judged before validation, so that an impossible combination can be excluded.
        if !layers.exclude.iter().any(|rule| excludes(rule, layers, &point)) {
            runs.push(run_at(point)?);
        }
    }
    for point in &layers.include {
        match seeds.filter(|_| point.iter().all(|own| own.key.name != "seed")) {
            Some(seeds) => {
                for seed in seeds {
                    runs.push(run_at(point.iter().chain([seed]).collect())?);
                }
            }
            None => runs.push(run_at(point.iter().collect())?),
        }
    }
    if runs.is_empty() {
        return Err(whole.error("[[sweep.exclude]] leaves no run"));
    }
    Ok(runs)
}

fn excludes(rule: &[Assignment], layers: &Layers, point: &[&Assignment]) -> bool {
    rule.iter().all(|wanted| {
        let written =
            layers.fixed.iter().chain(point.iter().copied()).rfind(|a| a.key.name == wanted.key.name);
        written.map(|a| &a.value).or_else(|| layers.catalog.default_value(wanted.key.name))
            == Some(&wanted.value)
    })
}

/// Each axis as a list of steps, and each step as the values it sets.
fn axes(layers: &Layers) -> Result<Vec<Vec<Vec<&Assignment>>>, SpecError> {
    let mut axes =
        layers.grid.iter().map(|axis| axis.iter().map(|value| vec![value]).collect()).collect_vec();
    if let Some(first) = layers.zip.first() {
        if let Some(other) = layers.zip.iter().find(|axis| axis.len() != first.len()) {
            let [a, b] = [other, first].map(|axis| format!("`{}` has {}", axis[0].key.name, axis.len()));
            return Err(other[0].origin.error(format!("[sweep.zip] lists must be equally long: {a}, {b}")));
        }
        axes.push((0..first.len()).map(|step| layers.zip.iter().map(|axis| &axis[step]).collect()).collect());
    }
    Ok(axes)
}

fn the_model(layers: &Layers, whole: &Origin) -> Result<&'static Model, SpecError> {
    match &layers.models[..] {
        [(model, _)] => Ok(*model),
        [] => {
            let tables = layers.catalog.models.iter().map(|model| format!("[{}]", model.name)).join(" or ");
            Err(whole.error(format!("there is no model: add a table, {tables}")))
        }
        [(first, _), (second, origin), ..] => {
            let both = format!("[{}] and [{}]", first.name, second.name);
            Err(origin.error(format!("a spec has one model, and this has {both}")))
        }
    }
}
