//! The stages of the TCP analysis depend on each other one way, and so do its files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const STAGES: [&str; 4] = ["observe", "replay", "summarise", "model"];

/// A module by its path, such as `tcp::observe::flow`.
type Module = String;

/// The code of each module in `folder` and below, without comments.
fn read_modules(folder: &Path, module: &str, modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "mod" => module.to_owned(),
            stem => format!("{module}::{stem}"),
        };
        if path.is_dir() {
            read_modules(&path, &name, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.lines().filter_map(|line| line.split("//").next());
            modules.insert(name, code.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// The path from the crate's root, if `path` starts with `crate` or `super`.
fn resolve(path: &str, from: &str) -> Option<String> {
    match path.split_once("::")? {
        ("crate", rest) => Some(rest.to_owned()),
        ("super", rest) => {
            let parent = from.rsplit_once("::").map_or("", |(parent, _)| parent);
            resolve(rest, parent).or(Some(format!("{parent}::{rest}")))
        }
        _ => None,
    }
}

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The modules that each one uses. A parent uses its children, and a path that reaches no further
/// than a parent, as in `use super::{a, b}`, uses that parent.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut modules = BTreeMap::new();
    let folder: PathBuf = [env!("CARGO_MANIFEST_DIR"), "src", "tcp"].iter().collect();
    read_modules(&folder, "tcp", &mut modules);
    let owner = |path: String| {
        let outside = || path.split("::").next().unwrap_or_default().to_owned();
        modules.keys().rfind(|module| is_within(&path, module)).cloned().unwrap_or_else(outside)
    };
    let used_by = |(module, code): (&Module, &String)| {
        let paths = code.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
        let named = paths.filter_map(|path| resolve(path, module)).map(owner);
        let children = modules.keys().filter(|other| is_within(other, module)).cloned();
        (module.clone(), named.chain(children).filter(|used| used != module).collect())
    };
    modules.iter().map(used_by).collect()
}

fn stage(module: &str) -> Option<usize> {
    STAGES.iter().position(|stage| is_within(module, &format!("tcp::{stage}")))
}

#[test]
fn no_stage_imports_a_later_one() {
    let imports = imports();
    for name in STAGES {
        assert!(imports.contains_key(&format!("tcp::{name}")), "there is no stage {name}");
    }
    for (module, used) in &imports {
        let Some(own) = stage(module) else { continue };
        for used in used.iter().filter(|used| is_within(used, "tcp")) {
            assert!(stage(used).is_some_and(|other| other <= own), "{module} imports {used}");
        }
    }
}

#[test]
fn the_stages_that_follow_packets_write_no_rows() {
    for (module, used) in imports() {
        let follows_packets = ["tcp::observe", "tcp::replay"].iter().any(|s| is_within(&module, s));
        assert!(!(follows_packets && used.contains("tables")), "{module} imports the tables");
    }
}

#[test]
fn no_files_import_each_other() {
    let mut left = imports();
    let is_leaf = |used: &BTreeSet<Module>, left: &BTreeMap<_, _>| {
        used.iter().all(|used| !left.contains_key(used))
    };
    while let Some((leaf, _)) = left.iter().find(|(_, used)| is_leaf(used, &left)) {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "these are in a cycle, or import one: {:?}", left.keys());
}
