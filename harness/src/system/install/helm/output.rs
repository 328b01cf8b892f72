//! Reads the objects that Helm prints. They have no file, so errors point at the entry. No I/O.

use std::path::Path;

use super::record::StoredHook;
use crate::format::system::{self, Manifest};
use crate::support::error::{InputError, Position};
use crate::yaml::{self, Content, Entry, Repeats, manifest};

/// Helm 4 tells a post-renderer each object's template by this annotation.
const TEMPLATE: &str = "postrenderer.helm.sh/postrender-filename";

/// Reads one file that `helm template` has written. `source` is its path within the chart.
pub(super) fn forecast(
    source: &str,
    text: &str,
    at: &Position,
) -> Result<Vec<Manifest>, InputError> {
    let objects = objects(text, source, at)?.into_iter();
    Ok(objects.map(|it| Manifest { is_forecast: !is_in_crds(source), ..it }).collect())
}

/// Reads what the post-renderer was given, and the hooks that Helm kept from it. All are marked as
/// forecasts, as the objects of templates are.
pub(super) fn release(
    rendered: &str,
    hooks: &[StoredHook],
    at: &Position,
) -> Result<Vec<Manifest>, InputError> {
    let mut manifests = objects(rendered, "the output of helm", at)?;
    for hook in hooks {
        manifests.extend(objects(&hook.manifest, &hook.path, at)?);
    }
    for manifest in &mut manifests {
        manifest.is_forecast = true;
        let metadata = manifest.object.0["metadata"].as_object_mut();
        if let Some(metadata) = metadata
            && let Some(annotations) =
                metadata.get_mut("annotations").and_then(|it| it.as_object_mut())
            && annotations.remove(TEMPLATE).is_some()
            && annotations.is_empty()
        {
            metadata.remove("annotations");
        }
    }
    Ok(manifests)
}

/// An object that has only a `generateName` gets that as its name, until it is written.
fn objects(text: &str, origin: &str, at: &Position) -> Result<Vec<Manifest>, InputError> {
    let read = yaml::parse(text, Path::new(origin), Repeats::LastWins).and_then(|documents| {
        let mut documents: Vec<_> = documents.into_iter().flat_map(manifest::objects).collect();
        for metadata in documents.iter_mut().filter_map(|it| it.get_mut("metadata")) {
            if metadata.get("name").is_none()
                && let Some(value) = metadata.get("generateName").cloned()
                && let Content::Map(entries) = &mut metadata.content
            {
                entries.push(Entry { key: "name".to_owned(), at: value.at.clone(), value });
            }
        }
        system::objects(documents)
    });
    let manifests = read.map_err(|error| at.error(error))?;
    Ok(manifests.into_iter().map(|manifest| Manifest::new(manifest.object, at)).collect())
}

/// Whether a source such as `app/charts/db/crds/a.yaml` is in the `crds` directory of a chart.
fn is_in_crds(source: &str) -> bool {
    source.split('/').skip(1).step_by(2).find(|directory| *directory != "charts") == Some("crds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_crds_directory_of_a_chart_counts_as_such() {
        let sources =
            ["a/crds/x", "a/charts/crds/crds/x", "a/charts/crds/templates/x", "a/templates/crds/x"];
        assert_eq!(sources.map(is_in_crds), [true, true, false, false]);
    }
}
