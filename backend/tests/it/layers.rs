//! Rust allows cycles between modules, so the order of the layers is a test.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first name of each path that begins with `crate::`, also within braces.
fn imports(source: &str) -> Vec<&str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(str::trim).collect(),
        None => vec![rest],
    });
    paths
        .flat_map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .filter(|name| !name.is_empty())
        .collect()
}

#[test]
fn a_module_imports_only_from_those_that_lib_rs_lists_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let rows: Vec<_> = lib.split("\n\n").collect();
    let row = |module: &str| rows.iter().position(|row| row.contains(&format!("mod {module};")));
    let mut checked = 0;
    for file in sources(&root) {
        let module =
            Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        let source = fs::read_to_string(&file).unwrap();
        for import in imports(&source).into_iter().filter(|import| *import != module) {
            assert!(row(import).unwrap() < row(module).unwrap(), "{} imports {import}", file.display());
            checked += 1;
        }
        assert!(!(["http", "cli"].contains(&module) && source.contains("sqlx::")), "{} has SQL", file.display());
    }
    assert!(checked > 50);
}
