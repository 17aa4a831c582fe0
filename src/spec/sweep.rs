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
use super::search::SearchSettings;
use super::space::Dimension;
use super::study::{Search, Study};

const MAX_RUNS: usize = 100_000;

/// A spec file's runs.
pub struct Sweep {
    /// The spec file's stem, which names its results folder.
    pub name: String,
    /// Every point's first seed comes before any point's second. A search lays its trials' values over these.
    pub runs: Vec<RunSpec>,
    /// The keys that differ between runs.
    pub axes: Vec<&'static Key>,
    pub search: Option<Search>,
    pub(crate) expectations: Vec<Expectation>,
}

/// A run, with the searched keys that its point leaves open.
struct Expanded {
    run: RunSpec,
    space: Vec<Dimension>,
}

impl Sweep {
    /// Reads a spec, lays the `--set` options over it and validates every run.
    pub fn load(catalog: &'static Catalog, path: &Path, options: &[String]) -> Result<Self, SpecError> {
        let mut layers = Layers::new(catalog);
        layers.add_file(path, &mut Vec::new())?;
        options.iter().try_for_each(|option| layers.add_option(option))?;
        let whole = Origin::new(path.display());
        let expanded = expand_each_model(&layers, &whole)?;
        let search = search(&layers, &expanded, &whole)?;
        let runs = expanded.into_iter().map(|expanded| expanded.run).collect_vec();
        let varies = |key: &&Key| !runs.iter().map(|run| run.value(key.name)).all_equal();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if ["", ".", ".."].contains(&&*name) {
            return Err(whole.error(format!("a results folder cannot be called `{name}`: rename the spec")));
        }
        let axes = runs.iter().flat_map(RunSpec::keys).unique_by(|key| key.name).filter(varies).collect();
        Ok(Self { name, axes, runs, search, expectations: layers.expect })
    }

    /// Tells `run` from the others, as in `seed=2 sync.merge=average`.
    pub fn label(&self, run: &RunSpec) -> String {
        run.label(self.axes.iter().map(|key| key.name))
    }
}

impl RunSpec {
    /// Reads what `to_toml` wrote. Runs travel in this form to other ranks and to jobs that start later.
    pub fn from_toml(catalog: &'static Catalog, text: &str) -> Result<Self, SpecError> {
        let origin = Origin::new("a saved run");
        let mut layers = Layers::new(catalog);
        layers.add_entries(document::parse(text, &|_| origin.clone())?, Path::new("/"))?;
        Ok(expand(&layers, &origin)?.swap_remove(0).run)
    }
}

fn expand_each_model(layers: &Layers, whole: &Origin) -> Result<Vec<Expanded>, SpecError> {
    let by_model = split_by_model(layers)?;
    let mut runs: Vec<_> = by_model.iter().map(|layers| expand(layers, whole)).flatten_ok().try_collect()?;
    let turns: HashMap<_, _> = runs.iter().map(|own| own.run.settings().seed).unique().zip(0..).collect();
    runs.sort_by_cached_key(|own| turns[&own.run.settings().seed]);
    Ok(runs)
}

fn expand(layers: &Layers, whole: &Origin) -> Result<Vec<Expanded>, SpecError> {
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
        let is_open = |Dimension { key, .. }: &&Dimension| {
            model.uses(key.name) && point.iter().all(|own| own.key.name != key.name)
        };
        let space = layers.space.iter().filter(is_open).cloned().collect_vec();
        let stand_ins = space.iter().filter_map(stand_in).collect_vec();
        let values = layers.fixed.iter().chain(&stand_ins).chain(point).collect_vec();
        Ok::<_, SpecError>(Expanded { run: RunSpec::new(layers.catalog, model, &values, whole)?, space })
    };

    let mut runs = Vec::new();
    for point in axes.iter().multi_cartesian_product() {
        let point = point.into_iter().flatten().copied().collect_vec();
        // Judged before validation, so that an impossible combination can be excluded.
        let mut rules = layers.exclude.iter().filter(|rule| !names_any(rule, &layers.space));
        if !rules.any(|rule| excludes(rule, layers, &point)) {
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

/// Some value for a key that every trial draws, so that a run can be checked without it being set elsewhere.
fn stand_in(Dimension { key, domain, origin }: &Dimension) -> Option<Assignment> {
    key.condition.is_none().then(|| Assignment { key, value: domain.snap(0.0).0, origin: origin.clone() })
}

fn names_any(rule: &[Assignment], space: &[Dimension]) -> bool {
    rule.iter().any(|own| space.iter().any(|dimension| dimension.key.name == own.key.name))
}

/// The spec's search, with a study for each point of its sweep.
fn search(layers: &Layers, runs: &[Expanded], whole: &Origin) -> Result<Option<Search>, SpecError> {
    if layers.search.is_none() && layers.space.is_empty() {
        return Ok(None);
    }
    let settings = SearchSettings::new(layers.search.as_deref().unwrap_or_default(), whole)?;
    if layers.space.is_empty() {
        return Err(
            whole.error("[search] has no key to draw: give [search.space] a range or a list of choices")
        );
    }
    for Dimension { key, origin, .. } in &layers.space {
        if !runs.iter().any(|own| own.run.model().uses(key.name)) {
            return Err(origin.error(format!(
                "`{}` does not apply to [{}]",
                key.name,
                runs[0].run.model().name
            )));
        }
    }
    let mut studies: Vec<Study> = Vec::new();
    let mut places = HashMap::new();
    for Expanded { run, space } in runs {
        let point =
            (run.clone().without("seed").to_toml(), space.iter().map(|own| own.key.name).collect_vec());
        let place = *places.entry(point).or_insert_with(|| {
            let exclusions = layers.exclude.iter().filter(|rule| names_any(rule, space)).cloned().collect();
            studies.push(Study { runs: Vec::new(), space: space.clone(), exclusions });
            studies.len() - 1
        });
        let seeds = &mut studies[place].runs;
        if seeds.iter().all(|other| other.settings().seed != run.settings().seed) {
            seeds.push(run.clone());
        }
    }
    Ok(Some(Search { settings, space: layers.space.clone(), studies }))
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
