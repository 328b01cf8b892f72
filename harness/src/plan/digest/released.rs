//! The quick digest of a suite, which a plain run has. The first release put it into certificates and
//! shards too, and those are checked by it, so what it covers must never change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::format::suite::SUITE_FILE;
use crate::plan::find;

/// Covers `suite.yaml`, every case of the suite in `dir`, `more`, and each file that these name by a
/// relative path. Other files, such as a report that was written there, do not count.
pub(crate) fn of<'a>(dir: &Path, more: impl IntoIterator<Item = &'a Path>) -> String {
    let mut waiting = find::members(dir);
    waiting.push(dir.join(SUITE_FILE));
    waiting.extend(more.into_iter().map(Path::to_owned));
    let (mut met, mut sums) = (BTreeSet::new(), BTreeMap::new());
    while let Some(path) = waiting.pop() {
        let is_new = path.canonicalize().is_ok_and(|real| real.is_file() && met.insert(real));
        let Some(bytes) = is_new.then(|| std::fs::read(&path).ok()).flatten() else { continue };
        // Git may check the same file out with either line ending.
        let text = str::from_utf8(&bytes).ok().map(|text| text.replace("\r\n", "\n"));
        let sum = Sha256::digest(text.as_ref().map_or(&*bytes, String::as_bytes));
        let name = path.strip_prefix(dir).unwrap_or(&path).components().collect::<PathBuf>();
        sums.insert(name, hex::encode(sum));
        if path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml") {
            waiting.extend(named(&text.unwrap_or_default(), path.parent().unwrap_or(dir)));
        }
    }
    let lines: String =
        sums.iter().map(|(name, sum)| format!("{sum}  {}\n", name.display())).collect();
    format!("sha256:{}", hex::encode(Sha256::digest(lines)))
}

/// What the words of a file could mean as paths. A template in one stands for any text.
fn named(text: &str, dir: &Path) -> Vec<PathBuf> {
    static SYSTEM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^system:.*$").expect("a constant"));
    static TEMPLATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{\{.*?\}\}").expect("a constant"));
    let text = SYSTEM.replace(text, "");
    let starred = TEMPLATE.replace_all(&text, "*");
    let words: BTreeSet<&str> = [&text, &starred]
        .into_iter()
        .flat_map(|text| text.split(|it: char| it.is_whitespace() || "\"',:;=()[]{}".contains(it)))
        .filter(|word| word.contains('.') && !word.starts_with('/'))
        .collect();
    let mut paths = Vec::new();
    for word in words {
        let path = dir.join(word);
        let pattern = path.file_name().and_then(|name| name.to_str());
        let pattern = pattern.filter(|name| name.contains('*') && name.ends_with("ml"));
        match pattern.and_then(|name| globset::Glob::new(name).ok()).zip(path.parent()) {
            None => paths.push(path),
            Some((glob, parent)) => {
                let glob = glob.compile_matcher();
                let beside = parent.read_dir().into_iter().flatten().flatten();
                let matching = beside.filter(|entry| glob.is_match(entry.file_name()));
                paths.extend(matching.map(|entry| entry.path()).collect::<BTreeSet<_>>());
            }
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_follows_the_suite_and_what_that_names_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
            super::of(&root.path().join("s"), [])
        };
        write("s/suite.yaml", "system: system.yaml\n");
        let case = "steps: [{use: ../a.steps.yaml}, {create: 'parts/${{ row.name }}.yaml'}]\n";
        write("s/c.case.yaml", case);
        let mut last = write("a.steps.yaml", "- run: sh check.sh now\n");
        for counts in ["check.sh", "s/parts/one.yaml", "s/deep/d.case.yaml", "s/parts/two.yaml"] {
            assert_ne!(std::mem::replace(&mut last, write(counts, "x")), last, "{counts}");
        }
        for other in ["s/report.json", "s/system.yaml", "s/own/suite.yaml", "s/own/e.case.yaml"] {
            assert_eq!(write(other, "x"), last, "{other}");
        }
        assert_eq!(write("s/c.case.yaml", &case.replace('\n', "\r\n")), last);
    }
}
