//! Writes a suite for a new user to start from, with schemas for editors.

mod release;

use std::fs;
use std::path::{Component, Path, PathBuf};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionVersion,
};
use serde::Deserialize;
use serde_json::Value;

use super::schema::Format;
use crate::api::Object;
use crate::format::system;
use crate::format::system::Manifest;
use crate::support::error::{Doing, Error, InputError, Position};
use crate::webhooks;
pub use release::Release;

/// Writes a suite that passes into `directory`, and returns its files. It overwrites nothing.
///
/// With `crds`, a manifest or a directory of them, the suite has a system that installs those and
/// a case for each kind.
pub fn init(directory: &Path, crds: Option<&Path>) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    let mut suite = "description: what this system promises\n".to_owned();
    let mut kinds = Vec::new();
    match crds {
        None => files.push((
            "example.case.yaml".to_owned(),
            Format::Case,
            include_str!("example.case.yaml").to_owned(),
        )),
        Some(crds) => {
            for manifest in system::read_path(crds)?
                .iter()
                .filter(|manifest| manifest.object.kind() == "CustomResourceDefinition")
            {
                let (name, case) = case_for(manifest)?;
                kinds.push(manifest.object.name().to_owned());
                files.push((format!("{name}.case.yaml"), Format::Case, case));
            }
            let Some(first) = kinds.first() else {
                return Err(Position::whole(crds)
                    .error("there is no CustomResourceDefinition here")
                    .into());
            };
            let path = relative(crds, directory).doing(format_args!("find {}", crds.display()))?;
            let system = format!(
                include_str!("system.yaml.in"),
                name = literal(&first.as_str().into()),
                crds = literal(&path.to_string_lossy().into())
            );
            files.push(("system.yaml".to_owned(), Format::System, system));
            suite.push_str("system: system.yaml\n");
        }
    }
    files.push(("suite.yaml".to_owned(), Format::Suite, suite));
    write(directory, files)
}

/// Writes files, each given as its name, its format and its text, and the schemas of their formats.
fn write(directory: &Path, files: Vec<(String, Format, String)>) -> Result<Vec<PathBuf>, Error> {
    let mut contents = std::collections::BTreeMap::new();
    for (name, format, text) in files {
        let schema = format!(".schemas/{format}.json");
        contents.insert(
            directory.join(name),
            format!("# yaml-language-server: $schema={schema}\n{text}"),
        );
        contents.insert(directory.join(schema), format.schema());
    }
    if let Some(taken) = contents.keys().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Position::whole(taken)
            .error("this file exists already; name another directory")
            .into());
    }
    fs::create_dir_all(directory.join(".schemas"))
        .doing(format_args!("make {}", directory.display()))?;
    for (path, text) in &contents {
        fs::write(path, text).doing(format_args!("write {}", path.display()))?;
    }
    Ok(contents.into_keys().collect())
}

/// Returns the plainest object that a CRD accepts, with no metadata.
fn plainest(manifest: &Manifest) -> Result<Object, InputError> {
    let broken = |cause: &dyn std::fmt::Display| {
        manifest.at.error(format_args!("this is no usable CRD: {cause}"))
    };
    let crd = CustomResourceDefinition::deserialize(&manifest.object.0)
        .map_err(|error| broken(&error))?;
    let name = manifest.object.name();
    if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-.".contains(letter)) {
        return Err(broken(&"its name is no DNS name"));
    }
    let served = crd.spec.versions.iter().enumerate().filter(|(_, version)| version.served);
    let (index, CustomResourceDefinitionVersion { name: version, .. }) = served
        .max_by_key(|(_, version)| version.storage)
        .ok_or_else(|| broken(&"it serves no version"))?;
    let mut example = webhooks::example(
        &manifest.object.0["spec"]["versions"][index]["schema"]["openAPIV3Schema"],
    )
    .map_err(|error| broken(&error))?;
    example["apiVersion"] = format!("{}/{version}", crd.spec.group).into();
    example["kind"] = crd.spec.names.kind.into();
    Ok(Object(example))
}

/// Returns the name and the text of a case that creates the plainest object which the CRD accepts.
fn case_for(manifest: &Manifest) -> Result<(String, String), InputError> {
    let Object(example) = plainest(manifest)?;
    let fields = example
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    let body: String = fields
        .map(|(key, value)| {
            format!(
                "\n{}: {}",
                if key == "spec" { key.clone() } else { literal(&key.as_str().into()) },
                literal(value)
            )
        })
        .collect();
    let case = format!(
        include_str!("kind.case.yaml.in"),
        api_version = literal(&example["apiVersion"]),
        kind = literal(&example["kind"]),
        body = body.replace('\n', "\n      "),
    );
    Ok((manifest.object.name().to_owned(), case))
}

/// Spells a user's value so that neither YAML nor templates change it. It is written as JSON, which
/// is YAML that leaves no word unquoted.
fn literal(value: &Value) -> String {
    format!("{value:#}").replace("${{", "$${{")
}

/// Returns `path` relative to `directory`, so that the suite can be committed.
fn relative(path: &Path, directory: &Path) -> std::io::Result<PathBuf> {
    fs::create_dir_all(directory)?;
    let (path, directory) = (path.canonicalize()?, directory.canonicalize()?);
    let shared = path.components().zip(directory.components()).take_while(|(a, b)| a == b).count();
    let up = directory.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(path.components().skip(shared)).collect();
    Ok(if relative.as_os_str().is_empty() { ".".into() } else { relative })
}
