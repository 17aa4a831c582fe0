//! A spec as written: its `extends` chain and the `--set` options, each layer laid over the last.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use toml::Value;

use super::assignment::Assignment;
use super::catalog::{Catalog, Model};
use super::document::{self, Entry, Item};
use super::error::{Origin, SpecError, unknown_key};
use super::expect::Expectation;
use super::keys::{CORPUS_SOURCES, Key, replaces};
use super::relocate::{SAVED_IN, relocate};
use super::search::{DIRECTIONS, SEARCH_KEYS};
use super::space::{Dimension, SPACE, read_space};
use super::value_type::resolve;

/// The values that one key takes; never empty.
pub type Axis = Vec<Assignment>;

#[derive(Clone)]
pub struct Layers {
    pub catalog: &'static Catalog,
    /// Later ones win.
    pub fixed: Vec<Assignment>,
    pub grid: Vec<Axis>,
    pub zip: Vec<Axis>,
    pub include: Vec<Vec<Assignment>>,
    pub exclude: Vec<Vec<Assignment>>,
    pub expect: Vec<Expectation>,
    /// The keys of `[search]` itself. It is `None` without that table.
    pub search: Option<Vec<Assignment>>,
    pub space: Vec<Dimension>,
    pub models: Vec<(&'static Model, Origin)>,
}

impl Layers {
    pub fn new(catalog: &'static Catalog) -> Self {
        Self {
            catalog,
            fixed: vec![],
            grid: vec![],
            zip: vec![],
            include: vec![],
            exclude: vec![],
            expect: vec![],
            search: None,
            space: vec![],
            models: vec![],
        }
    }

    /// `chain` holds the files that led here through `extends`.
    pub fn add_file(&mut self, path: &Path, chain: &mut Vec<PathBuf>) -> Result<(), SpecError> {
        let entries = document::read(path)?;
        let folder = path.parent().unwrap_or(Path::new("."));
        let (extends, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|e| e.name == "extends");
        let real_path = path.canonicalize().map_err(|error| Origin::new(path.display()).error(error))?;
        chain.push(real_path.clone());
        for Entry { item, origin, .. } in extends {
            let Item::Value(Value::String(base)) = item else {
                return Err(origin.error("`extends` takes the path of one spec"));
            };
            let base = resolve(&base, folder);
            let real = base.canonicalize().map_err(|e| origin.error(format!("extends {base:?}: {e}")))?;
            if chain.contains(&real) {
                let cycle = chain.iter().chain([&real]).map(|file| file.display()).join(" -> ");
                return Err(origin.error(format!("`extends` goes in a circle: {cycle}")));
            }
            self.add_file(&base, chain)?;
        }
        let (saved_in, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|e| e.name == SAVED_IN);
        let inherited = self.fixed.len();
        self.add_entries(entries, folder)?;
        for Entry { item, origin, .. } in saved_in {
            let Item::Value(Value::String(saved_in)) = item else {
                return Err(origin.error("`saved_in` takes the path of a folder"));
            };
            for assignment in &mut self.fixed[inherited..] {
                relocate(&mut assignment.value, Path::new(&saved_in), real_path.parent().unwrap_or(folder));
            }
        }
        Ok(())
    }

    /// Adds one `--set KEY=VALUE`.
    pub fn add_option(&mut self, option: &str) -> Result<(), SpecError> {
        let origin = Origin::new(format!("--set {option}"));
        let (name, text) = option.split_once('=').ok_or_else(|| origin.error("write it as KEY=VALUE"))?;
        if name.starts_with("sweep.") {
            let entries = document::parse(option, &|_| origin.clone()).map_err(|error| {
                SpecError(format!("{error}; an axis is a list such as [1, 2] or ['f32', 'bf16']"))
            })?;
            return self.add_entries(entries, Path::new("."));
        }
        if name.starts_with(SPACE) {
            return self.add_entries(document::parse(option, &|_| origin.clone())?, Path::new("."));
        }
        if name.starts_with("search.") {
            let value = text.trim().parse().unwrap_or_else(|_| text.trim().into());
            return self.set_in_search(name.trim(), &value, origin);
        }
        self.fix(self.catalog.assign_typed(name.trim(), text.trim(), origin)?);
        Ok(())
    }

    pub fn add_entries(&mut self, mut entries: Vec<Entry>, folder: &Path) -> Result<(), SpecError> {
        let sources = CORPUS_SOURCES.map(|name| entries.iter().find(|e| e.name == name));
        if let [Some(_), Some(synthetic)] = sources {
            return Err(synthetic.origin.error("set `corpus.path` or `corpus.synthetic`, not both"));
        }
        if let [Some(_), Some(minimize)] = DIRECTIONS.map(|name| entries.iter().find(|e| e.name == name)) {
            return Err(minimize.origin.error("set `search.maximize` or `search.minimize`, not both"));
        }
        let is_in_space =
            |entry: &mut Entry| entry.name == SPACE || entry.name.starts_with(&format!("{SPACE}."));
        let space = read_space(self.catalog, entries.extract_if(.., is_in_space).collect(), folder)?;
        // Within a file an axis or a searched key wins over a plain value and leaves single points alone, wherever
        // each stands.
        space.iter().for_each(|dimension| self.release(dimension.key, &dimension.origin));
        entries
            .sort_by_key(|entry| (entry.name.starts_with("sweep."), matches!(entry.item, Item::Tables(_))));
        let mut swept = Vec::new();
        for Entry { name, item, origin } in entries {
            let axis = ["sweep.grid.", "sweep.zip."].map(|prefix| name.strip_prefix(prefix));
            match (name.as_str(), item, axis) {
                (_, Item::Table, [Some(_), _] | [_, Some(_)]) => {}
                ("search", Item::Table, _) => _ = self.search.get_or_insert_default(),
                (_, Item::Value(value), _) if name.starts_with("search.") => {
                    self.set_in_search(&name, &value, origin)?
                }
                (_, Item::Table, _) => self.add_table(&name, origin)?,
                (_, Item::Value(values), [Some(key), _] | [_, Some(key)]) => {
                    if swept.contains(&key.to_owned()) {
                        return Err(origin.error(format!("`{key}` is swept twice")));
                    }
                    if space.iter().any(|dimension| dimension.key.name == key) {
                        return Err(origin.error(format!("`{key}` is both swept and searched: choose one")));
                    }
                    swept.push(key.to_owned());
                    let values = read_axis(self.catalog, key, &values, folder, origin)?;
                    self.release(values[0].key, &values[0].origin);
                    (if axis[0].is_some() { &mut self.grid } else { &mut self.zip }).push(values);
                }
                ("sweep.include" | "sweep.exclude", Item::Tables(tables), _) => {
                    let points = if name == "sweep.include" { &mut self.include } else { &mut self.exclude };
                    for (_, entries) in tables {
                        points.push(read_point(self.catalog, entries, folder)?);
                    }
                }
                ("expect", Item::Tables(tables), _) => {
                    for (origin, entries) in tables {
                        self.expect.push(Expectation::read(self.catalog, origin, entries, folder)?);
                    }
                }
                (_, Item::Value(value), _) => self.fix(self.catalog.assign(&name, &value, folder, origin)?),
                (_, Item::Tables(_), _) => {
                    return Err(unknown_key(&name, ["sweep.include", "sweep.exclude", "expect"], &origin));
                }
            }
        }
        self.space.extend(space);
        Ok(())
    }

    fn set_in_search(&mut self, name: &str, value: &Value, origin: Origin) -> Result<(), SpecError> {
        let Some(key) = SEARCH_KEYS.iter().find(|key| key.name == name) else {
            return Err(unknown_key(name, SEARCH_KEYS.iter().map(|key| key.name), &origin));
        };
        let value = key.value_type.check(name, value, Path::new("."), &origin)?;
        self.search.get_or_insert_default().push(Assignment { key, value, origin });
        Ok(())
    }

    fn add_table(&mut self, name: &str, origin: Origin) -> Result<(), SpecError> {
        let tables = self.catalog.keys.iter().map(|key| key.split().0).chain([
            "sweep",
            "sweep.grid",
            "sweep.zip",
            "search",
            SPACE,
        ]);
        if ["sweep.include", "sweep.exclude", "expect"].contains(&name) {
            return Err(origin.error(format!("write it with double brackets: [[{name}]]")));
        }
        let is_open = self.catalog.keys.iter().any(|key| key.name.strip_suffix(".*") == Some(name));
        if !tables.clone().contains(&name) && !is_open {
            if let Some(table) = name.strip_prefix("sweep.").filter(|table| tables.clone().contains(table)) {
                return Err(origin.error(format!("an axis is written `sweep.grid.{table}.KEY`")));
            }
            if let Some(table) = name.strip_prefix("search.").filter(|table| tables.clone().contains(table)) {
                return Err(origin.error(format!("a searched key is written `{SPACE}.{table}.KEY`")));
            }
            return Err(unknown_key(name, tables, &origin));
        }
        self.note_model(name, &origin);
        Ok(())
    }

    fn fix(&mut self, assignment: Assignment) {
        self.release(assignment.key, &assignment.origin);
        self.fixed.push(assignment);
    }

    /// A later layer that sets a key takes it out of the earlier layers' sweeps and searches.
    fn release(&mut self, later: &Key, origin: &Origin) {
        let stays = |earlier: &Assignment| !replaces(later.name, earlier.key.name);
        self.space.retain(|earlier| !replaces(later.name, earlier.key.name));
        for axes in [&mut self.grid, &mut self.zip] {
            axes.retain(|axis| stays(&axis[0]));
        }
        for point in &mut self.include {
            point.retain(stays);
        }
        self.note_model(later.split().0, origin);
    }

    fn note_model(&mut self, table: &str, origin: &Origin) {
        let is_new = self.models.iter().all(|(seen, _)| seen.name != table);
        if let Some(model) = self.catalog.model(table).filter(|_| is_new) {
            self.models.push((model, origin.clone()));
        }
    }
}

fn read_axis(
    catalog: &Catalog,
    name: &str,
    values: &Value,
    folder: &Path,
    origin: Origin,
) -> Result<Axis, SpecError> {
    catalog.known_key(name, &origin)?;
    let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
        return Err(origin.error(format!("{name} = {values} is not an axis: use a list such as [1, 2]")));
    };
    values.iter().map(|value| catalog.assign(name, value, folder, origin.clone())).collect()
}

fn read_point(catalog: &Catalog, entries: Vec<Entry>, folder: &Path) -> Result<Vec<Assignment>, SpecError> {
    let assign =
        |(name, value, origin): (String, Value, Origin)| catalog.assign(&name, &value, folder, origin);
    document::values(entries).map(|entry| entry.and_then(assign)).collect()
}
