//! Holds the source to the rules in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use itertools::Itertools;
use syn::visit::{self, Visit};

/// A module's path from the crate's root, such as `["spec", "keys"]`.
type ModulePath = Vec<String>;

/// What one file says outside its tests.
#[derive(Default)]
struct Source {
    /// Every path that it mentions, as written.
    paths: Vec<Vec<String>>,
    /// The names that it passes on with `pub use`, each with its path as written.
    exports: BTreeMap<String, Vec<String>>,
    macros: BTreeSet<String>,
}

fn flatten(tree: &syn::UseTree) -> Vec<Vec<String>> {
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree)
            .into_iter()
            .map(|rest| [vec![path.ident.to_string()], rest].concat())
            .collect(),
        syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
            vec![vec![ident.to_string()]]
        }
        syn::UseTree::Glob(_) => vec![vec!["*".into()]],
        syn::UseTree::Group(group) => group.items.iter().flat_map(flatten).collect(),
    }
}

impl Visit<'_> for Source {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        match item.vis {
            syn::Visibility::Inherited => self.paths.extend(flatten(&item.tree)),
            _ => self
                .exports
                .extend(flatten(&item.tree).into_iter().map(|path| (path[path.len() - 1].clone(), path))),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.macros.extend(call.path.get_ident().map(ToString::to_string));
    }
}

fn sources() -> BTreeMap<ModulePath, Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: std::path::PathBuf| {
        let parts = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = parts.iter().map(|part| part.to_str().unwrap().to_owned());
        let mut source = Source::default();
        source.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
        (parts.filter(|part| part != "mod" && part != "lib").collect(), source)
    };
    files
        .filter(|file| file.extension().is_some_and(|e| e == "rs") && !file.ends_with("src/main.rs"))
        .map(read)
        .collect()
}

/// The file that defines what `path` names in the file `from`. It is `from` itself for another crate's items.
fn defining_file(sources: &BTreeMap<ModulePath, Source>, from: &ModulePath, path: &[String]) -> ModulePath {
    let mut module = from.clone();
    for segment in path {
        let child = [&module[..], std::slice::from_ref(segment)].concat();
        let exports = &sources[&module].exports;
        match segment.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            _ if sources.contains_key(&child) => module = child,
            _ => {
                let passed_on = exports.get(segment).or(exports.get("*")).filter(|path| path.len() > 1);
                return passed_on.map_or(module.clone(), |path| defining_file(sources, &module, path));
            }
        }
    }
    module
}

/// For each file, the other files that it uses.
fn imports() -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let sources = sources();
    let used_by = |file: &ModulePath| {
        let used = sources[file].paths.iter().map(|path| defining_file(&sources, file, path));
        used.filter(|used| used != file && !used.is_empty()).collect()
    };
    sources.keys().filter(|file| !file.is_empty()).map(|file| (file.clone(), used_by(file))).collect()
}

#[test]
fn modules_use_only_what_the_table_allows() {
    let page =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/architecture.md")).unwrap();
    for (file, used) in imports() {
        let row = page.lines().find(|line| line.starts_with(&format!("| `{}` |", file[0])));
        let allowed = row.unwrap_or_else(|| panic!("the table lacks {}", file[0])).split('|').nth(3).unwrap();
        for other in used.iter().filter(|other| other[0] != file[0]) {
            let may_use = allowed.contains("everything") || allowed.contains(&format!("`{}`", other[0]));
            assert!(may_use, "{} uses {}", file.join("::"), other.join("::"));
            // The runner knows the registry, and no model by name.
            assert!(
                file[0] != "runner" || other[0] != "models" || other[1] == "trainer",
                "{file:?} uses {other:?}"
            );
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > 500, "the imports were not found");
    // A file is in no circle if it uses none of those that are left, or none of them uses it.
    loop {
        let is_used = |file: &ModulePath| left.values().any(|used| used.contains(file));
        let free = left
            .iter()
            .find(|(file, used)| !is_used(file) || !used.iter().any(|other| left.contains_key(other)));
        let Some(file) = free.map(|(file, _)| file.clone()) else { break };
        left.remove(&file);
    }
    let show = |(file, used): (&ModulePath, &BTreeSet<ModulePath>)| {
        let used = used.iter().filter(|other| left.contains_key(*other));
        format!("{} uses {}", file.join("::"), used.map(|other| other.join("::")).join(", "))
    };
    assert!(left.is_empty(), "\n{}", left.iter().map(show).join("\n"));
}

#[test]
fn only_the_command_line_prints_or_exits() {
    for (file, source) in
        sources().iter().filter(|(file, _)| file.first().is_none_or(|module| module != "cli"))
    {
        let names = source.paths.iter().filter_map(|path| path.last()).chain(&source.macros).collect_vec();
        for forbidden in
            ["print", "println", "eprint", "eprintln", "dbg", "stdout", "stderr", "exit", "build_global"]
        {
            assert!(!names.iter().any(|name| *name == forbidden), "{} uses {forbidden}", file.join("::"));
        }
    }
}

#[test]
fn unit_tests_are_inline() {
    assert_eq!(sources().keys().find(|file| file.last().is_some_and(|name| name.ends_with("tests"))), None);
}
