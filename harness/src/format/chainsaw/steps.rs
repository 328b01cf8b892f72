//! Reads the steps of a test, with the templates that they use, and makes a test of numbered files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::operation::List;
use super::{Binding, Options, Step, schema};
use crate::format::foreign::{Fields, entries, name};
use crate::support::error::{InputError, Position};
use crate::yaml::{self, Node};

const LISTS: &str = "try catch finally cleanup";
const FIELDS: &str = "name use description timeouts deletionPropagationPolicy cluster clusters \
    skipDelete template compiler bindings";

/// Reads the steps of one test.
pub(super) struct StepReader<'a> {
    pub dir: &'a Path,
    pub options: Options,
    /// The `catch` of the configuration and that of the test.
    pub catch: Vec<Node>,
    pub remarks: &'a mut Vec<String>,
}

impl StepReader<'_> {
    /// Reads the step whose place is `number`, counted from 1.
    pub fn read(&mut self, node: &Node, number: usize) -> Result<Step, InputError> {
        let own = Fields::only(node, &[FIELDS, LISTS])?;
        let options = self.options.with(own)?;
        let mut bindings = Binding::list(own, "bindings", options.compiler)?;
        let template = own.get("use").map(|used| self.template(used)).transpose()?;
        let lists = template.as_ref().map_or(own, Fields);
        if let Some(used) = own.get("use") {
            LISTS.split(' ').try_for_each(|list| own.refuse_both("use", list))?;
            bindings.extend(Binding::list(lists, "bindings", options.compiler)?);
            if let Some(with) = Fields(used).get("with") {
                let with = Fields::only(with, &["bindings"])?;
                bindings.extend(Binding::list(with, "bindings", options.compiler)?);
            }
        }
        if lists.get("try").is_some() && lists.list("try")?.is_empty() {
            return Err(lists.error("try", "`try` is empty"));
        }
        let catch = [&self.catch, lists.list("catch")?].concat();
        Ok(Step {
            at: node.at.clone(),
            name: own.text("name")?.unwrap_or_else(|| format!("step #{number}")),
            options,
            bindings,
            tries: List::Try.read(lists.list("try")?, options)?,
            catch: List::Afterwards.read(&catch, options)?,
            finally: List::Afterwards.read(lists.list("finally")?, options)?,
            cleanup: List::Afterwards.read(lists.list("cleanup")?, options)?,
        })
    }

    /// Returns the `spec` of the StepTemplate that a `use` names.
    fn template(&mut self, used: &Node) -> Result<Node, InputError> {
        let file = Fields::only(used, &["template with"])?.required_text("template")?;
        let path = self.dir.join(&file);
        if !path.is_file() {
            return Err(used.at.error(format_args!("there is no file {file}")));
        }
        let documents = schema::load(&path, "StepTemplate", &["v1alpha1"], self.remarks)?;
        if let [_, second, ..] = documents.as_slice() {
            return Err(second.at.error("a second StepTemplate starts here"));
        }
        let spec = Fields(&documents[0]).required("spec")?;
        Fields::only(spec, &["bindings", LISTS])?.required("try")?;
        Ok(spec.clone())
    }
}

/// Returns the files of a directory that are named like `01-install.yaml`, each with its number and
/// the rest of its name.
pub(super) fn numbered_files(dir: &Path) -> Vec<(PathBuf, String, String)> {
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([0-9]+)-(.*)\.ya?ml$").expect("a constant"));
    let files = entries(dir).unwrap_or_default().into_iter().filter_map(|path| {
        let [number, rest] = NUMBERED.captures(&name(&path))?.extract().1.map(str::to_owned);
        (!path.is_dir()).then_some((path, number, rest))
    });
    files.collect()
}

/// Returns the test that Chainsaw makes of a directory's numbered files, if it has any.
pub(super) fn of_numbered_files(dir: &Path, remarks: &mut Vec<String>) -> Option<Node> {
    let mut steps: BTreeMap<String, Vec<(&str, PathBuf)>> = BTreeMap::new();
    for (path, number, rest) in numbered_files(dir) {
        let verb = match rest.as_str() {
            "assert" => "assert",
            "errors" => "error",
            _ => "apply",
        };
        if verb == "apply" && ["assert", "error"].iter().any(|it| rest.to_lowercase().contains(it))
        {
            remarks.push(yaml::remark(
                &Position::whole(&path),
                "this file is applied; Chainsaw checks only `N-assert.yaml` and `N-errors.yaml`",
            ));
        }
        steps.entry(number).or_default().push((verb, path));
    }
    let steps = steps.into_iter().map(|(number, mut files)| {
        files.sort();
        let tries = files.iter().map(|(verb, path)| json!({*verb: {"file": name(path)}}));
        json!({"name": format!("step-{number}"), "try": Value::from_iter(tries)})
    });
    let steps = Some(Vec::from_iter(steps)).filter(|steps| !steps.is_empty())?;
    let name = name(dir).replace('_', "-").to_lowercase();
    let test = json!({"metadata": {"name": name}, "spec": {"steps": steps}});
    Some(Node::from_json(test, &Position::whole(dir)))
}
