//! The layers depend one way, in the order that `docs/architecture.md` lists them.

use std::fs;

use crate::haxe::{entries, files};
use crate::{Result, root};

pub fn check() -> Result {
    let (source, page) = (root().join("../src"), fs::read_to_string(root().join("../docs/architecture.md"))?);
    let layers: Vec<_> =
        page.lines().skip_while(|line| !line.starts_with("|---")).skip(1).map_while(layer_of).collect();
    let mut folders = entries(&source)?.into_iter().filter(|path| path.is_dir());
    assert!(folders.all(|folder| layers.iter().any(|layer| folder.ends_with(layer))), "each layer is listed");
    for (index, layer) in layers.iter().enumerate() {
        for file in files(&source.join(layer))? {
            let text = fs::read_to_string(&file)?;
            let mut used = text.split("crate::").skip(1).flat_map(first_names);
            if let Some(higher) = used.find(|name| layers[index + 1..].contains(name)) {
                return Err(format!("{} uses {higher}, which is a higher layer", file.display()).into());
            }
        }
    }
    Ok(())
}

fn layer_of(row: &str) -> Option<&str> {
    Some(row.strip_prefix("| `")?.split_once("/`")?.0)
}

/// The start of a path, or of each path in a group.
fn first_names(path: &str) -> impl Iterator<Item = &str> {
    let group = path.strip_prefix('{').and_then(|rest| rest.split('}').next());
    let paths = group.unwrap_or(path).split(',').take(if group.is_some() { usize::MAX } else { 1 });
    paths.filter_map(|path| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next())
}
