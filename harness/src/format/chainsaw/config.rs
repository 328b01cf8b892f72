//! Reads a `Configuration` of either API version, and supplies Chainsaw's defaults.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::names::NameFilter;
use super::{Namespace, Options, schema};
use crate::format::foreign::Fields;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

/// The fields of `v1alpha1`. The run's own flags take the place of `failFast` and of the reports.
const FLAT: &str = "timeouts skipDelete template compiler failFast parallel \
    deletionPropagationPolicy reportFormat reportPath reportName namespace \
    namespaceTemplateCompiler namespaceTemplate fastNamespaceDeletion fullName excludeTestRegex \
    includeTestRegex repeatCount testFile forceTerminationGracePeriod delayBeforeCleanup clusters \
    catch";

/// The sections of `v1alpha2`. A field that has another name in `v1alpha1` is followed by that name.
const SECTIONS: [(&str, &str); 8] = [
    ("cleanup", "skipDelete delayBeforeCleanup"),
    ("deletion", "propagation=deletionPropagationPolicy"),
    ("discovery", "excludeTestRegex includeTestRegex testFile fullName"),
    ("error", "catch"),
    ("execution", "failFast parallel repeatCount forceTerminationGracePeriod"),
    (
        "namespace",
        "name=namespace compiler=namespaceTemplateCompiler template=namespaceTemplate \
         fastDelete=fastNamespaceDeletion",
    ),
    ("report", "format=reportFormat path=reportPath name=reportName"),
    ("templating", "enabled=template compiler"),
];

pub(super) struct Config {
    pub file: Option<PathBuf>,
    pub options: Options,
    pub namespace: Namespace,
    pub catch: Vec<Node>,
    pub parallel: Option<NonZeroUsize>,
    /// The name of the file of tests in each directory, with or without its ending.
    pub test_file: String,
    pub filter: NameFilter,
    pub remarks: Vec<String>,
}

impl Config {
    pub fn read(file: Option<&Path>) -> Result<Self, InputError> {
        let mut remarks = Vec::new();
        let spec = match file {
            Some(file) => spec_in(file, &mut remarks)?,
            None => Node::from_json(json!({}), &Position::whole(Path::new(""))),
        };
        let fields = Fields::only(&spec, &[FLAT])?;
        if fields.value::<usize>("repeatCount")? > 1 {
            return Err(fields.error("repeatCount", "`repeatCount` is not supported; use --repeat"));
        }
        let options = Options::default().with(fields)?;
        Ok(Self {
            file: file.map(Path::to_owned),
            namespace: Namespace::default().with(fields, &options)?,
            options,
            catch: fields.list("catch")?.to_vec(),
            parallel: fields.value("parallel")?,
            test_file: fields.text("testFile")?.unwrap_or_else(|| "chainsaw-test".to_owned()),
            filter: NameFilter::read(fields)?,
            remarks,
        })
    }
}

/// Returns the `spec` of a file, in the form of `v1alpha1`.
fn spec_in(file: &Path, remarks: &mut Vec<String>) -> Result<Node, InputError> {
    let documents = schema::load(file, "Configuration", &["v1alpha1", "v1alpha2"], remarks)?;
    if let [_, second, ..] = documents.as_slice() {
        return Err(second.at.error("a second Configuration starts here"));
    }
    let spec = Fields(&documents[0]).required("spec")?;
    if schema::version_of(&documents[0], "Configuration") == Some("v1alpha1") {
        return Ok(spec.clone());
    }
    let known = SECTIONS.map(|(section, _)| section).join(" ");
    let spec = Fields::only(spec, &[&known, "clusters timeouts"])?;
    let mut flat =
        Vec::from_iter(spec.get("timeouts").map(|it| ("timeouts".to_owned(), it.clone())));
    for (section, keys) in SECTIONS {
        let Some(section) = spec.get(section) else { continue };
        let keys = keys.split_whitespace().map(|key| key.split_once('=').unwrap_or((key, key)));
        section.only_keys(&Vec::from_iter(keys.clone().map(|(key, _)| key)))?;
        flat.extend(
            keys.filter_map(|(key, old)| Some((old.to_owned(), section.get(key)?.clone()))),
        );
    }
    Ok(Node::map(flat, &spec.0.at))
}

impl Namespace {
    /// Returns this namespace with what a configuration or a test says about it.
    pub(super) fn with(&self, fields: Fields, options: &Options) -> Result<Self, InputError> {
        let name = fields.text("namespace")?;
        // The namespace that all tests share has been made before any of them.
        if name.is_none() && self.name.is_some() {
            return Ok(self.clone());
        }
        let compiler = fields.value::<Option<_>>("namespaceTemplateCompiler")?;
        let template = fields.get("namespaceTemplate").map(|node| {
            node.entries()?;
            Ok::<_, InputError>((node.to_json(), compiler.unwrap_or(options.compiler)))
        });
        Ok(Self {
            name,
            template: template.transpose()?.or_else(|| self.template.clone()),
            is_deleted_fast: (fields.value::<Option<_>>("fastNamespaceDeletion")?)
                .unwrap_or(self.is_deleted_fast),
        })
    }
}
