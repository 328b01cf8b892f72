//! Compares what a check looked for with what the objects really held. No schema knows the types
//! of conditions or the names of objects, so a typo in one shows only here.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::near::{abbreviates, is_near, nearly_contains};
use super::{Claim, Mention, Path, Segment};

/// Says what `objects` held that is nearly, but never quite, what `mention` looks for.
pub(crate) fn near_miss(mention: &Mention, objects: &[&Value]) -> Option<String> {
    let mut values = objects.to_vec();
    for (depth, segment) in mention.path.0.iter().enumerate() {
        let inner: Vec<&Value> = values.iter().flat_map(|it| segment.children(it)).collect();
        if let (true, Segment::Key(key)) = (inner.is_empty(), segment) {
            let path = Path(mention.path.0[..=depth].to_vec());
            return missing_key(key, &path, &values, objects).or_else(|| unfilled(mention));
        }
        values = inner;
    }
    let path = &mention.path;
    let found = match &mention.claim {
        Claim::Equals(wanted) if values.contains(&wanted) => return None,
        Claim::Equals(wanted) => {
            let generated = || generated_name(mention, wanted.as_str()?, objects);
            values.iter().copied().find(|it| resembles(wanted, it, path)).or_else(generated)
        }
        Claim::Contains(part) => {
            let texts = || values.iter().filter_map(|it| Some((*it, it.as_str()?)));
            if texts().any(|(_, text)| text.contains(part)) {
                return None;
            }
            texts().find(|(_, text)| nearly_contains(text, part)).map(|(value, _)| value)
        }
        Claim::Presence | Claim::AnyMap | Claim::Read => None,
    };
    let never = match &mention.claim {
        Claim::Equals(wanted) => format!("was never {wanted}"),
        Claim::Contains(part) => format!("never held {part:?}"),
        _ => return None,
    };
    found.map(|found| format!("`{path}` {never}, but it was {found}")).or_else(|| unfilled(mention))
}

fn missing_key(key: &str, path: &Path, parents: &[&Value], objects: &[&Value]) -> Option<String> {
    let mut siblings = parents.iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys());
    if let Some(near) = siblings.find(|it| is_near(key, it) || abbreviates(key, it)) {
        return Some(format!("there never was a `{path}`, but there was a `{near}` in its place"));
    }
    if parents.iter().any(|it| it.is_array()) {
        return Some(format!(
            "there never was a `{path}`, since there was a list in place of a map"
        ));
    }
    let elsewhere = objects.iter().find_map(|it| find_key(it, key, path, &Path::default()))?;
    Some(format!("there never was a `{path}`, but there was a `{elsewhere}`"))
}

/// Finds another path that ends in `key`, no more than one level deeper than `wanted`.
fn find_key(value: &Value, key: &str, wanted: &Path, here: &Path) -> Option<Path> {
    if here.0.len() > wanted.0.len() {
        return None;
    }
    value.as_object()?.iter().find_map(|(name, inner)| {
        let path = here.join(Segment::Key(name.clone()));
        // Every object has a name and a namespace, so finding those shows nothing.
        match name == key && here.names() != [Some("metadata")] {
            true => Some(path),
            false => find_key(inner, key, wanted, &path),
        }
    })
}

fn resembles(wanted: &Value, found: &Value, path: &Path) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match (wanted, found) {
        (Value::String(wanted), Value::String(found)) => {
            // A pattern matches a whole text, and people often give a part of a message.
            let is_part = !path.is_within(&Path::of_fields(&["metadata"]))
                && wanted.len() > 3
                && found.contains([' ', ':'])
                && found.contains(wanted.as_str());
            is_near(wanted, found) || is_part || BASE64_STANDARD.encode(wanted) == *found
        }
        (Value::String(_), _) | (_, Value::String(_)) => {
            text(wanted).eq_ignore_ascii_case(&text(found))
        }
        _ => false,
    }
}

/// Finds the name of an object whose `generateName` starts with the name that is `wanted`.
fn generated_name<'a>(mention: &Mention, wanted: &str, objects: &[&'a Value]) -> Option<&'a Value> {
    let is_name = mention.path.names() == [Some("metadata"), Some("name")];
    let stem = format!("{}-", wanted.trim_end_matches('-'));
    let mut metadata = objects.iter().filter(|_| is_name).map(|it| &it["metadata"]);
    let is_generated =
        |it: &&Value| it["generateName"].as_str().is_some_and(|it| it.starts_with(&stem));
    metadata.find(is_generated).map(|it| &it["name"])
}

/// The remark for a text that never occurred, and that looks like a wildcard or another tool's
/// template.
fn unfilled(mention: &Mention) -> Option<String> {
    let text = match &mention.claim {
        Claim::Equals(Value::String(text)) | Claim::Contains(text) => text,
        _ => return None,
    };
    // A star in a list is what RBAC and webhook rules really hold.
    let is_wildcard = text.contains('*') && mention.path.0.last() != Some(&Segment::Any);
    let is_template =
        text.starts_with('$') || ["{{", "${", "($"].iter().any(|it| text.contains(it));
    (is_wildcard || is_template).then(|| {
        format!(
            "`{}` was compared with {text:?} as it stands, with no wildcard or template",
            mention.path
        )
    })
}
