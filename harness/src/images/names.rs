//! The names of images, compared by Docker's rules.

use std::collections::BTreeSet;

use oci_spec::distribution::Reference;

/// Returns the full names of an image that has this reference and these manifests. Each name has
/// either a tag or a digest.
pub(super) fn full(reference: &Reference, digests: &[String]) -> BTreeSet<String> {
    let repository = repository(reference);
    let digests = digests.iter().map(String::as_str).chain(reference.digest());
    let tagged = reference.tag().map(|tag| format!("{repository}:{tag}"));
    digests.map(|digest| format!("{repository}@{digest}")).chain(tagged).collect()
}

/// Returns the one full name that a reference asks for. A digest overrides a tag.
pub(super) fn wanted(reference: &Reference) -> String {
    match reference.digest() {
        Some(digest) => format!("{}@{digest}", repository(reference)),
        None => reference.whole(),
    }
}

pub(super) fn repository(reference: &Reference) -> String {
    format!("{}/{}", reference.registry(), reference.repository())
}

/// Whether `image`, as a pod would write it, is one of these full names.
pub(super) fn include(names: &BTreeSet<String>, image: &str) -> bool {
    // The first use of the parser compiles a large expression, so the plain cases do without it.
    names.contains(image)
        || names.iter().any(|name| last_part(name) == last_part(image))
            && image.parse().is_ok_and(|reference| names.contains(&wanted(&reference)))
}

/// Whether two references, as pods would write them, ask for the same image.
pub(crate) fn is_same_name(a: &str, b: &str) -> bool {
    let full = |text: &str| text.parse().ok().map(|reference| wanted(&reference));
    a == b || (last_part(a) == last_part(b) && full(a).is_some_and(|a| Some(a) == full(b)))
}

/// Returns the `app` of `example.com/team/app:1`.
fn last_part(name: &str) -> Option<&str> {
    name.rsplit('/').next()?.split([':', '@']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_by_dockers_rules() {
        let [known, other] = ["a", "b"].map(|digit| format!("sha256:{}", digit.repeat(64)));
        let hub = "app".parse::<Reference>().unwrap().registry().to_owned();
        for (name, image, is_same) in [
            ("app", "app:latest", true),
            ("app:latest", "HUB/library/app", true),
            ("HUB/app:1", "library/app:1", true),
            ("team/app:1", "index.HUB/team/app:1", true),
            ("localhost:5000/app", "localhost:5000/app:latest", true),
            ("a.test/app:1", "a.test/app@KNOWN", true),
            ("a.test/app:1", "a.test/app:2@KNOWN", true),
            ("a.test/app:1@OTHER", "a.test/app:1", true),
            ("a.test/app:1", "a.test/app:1@OTHER", false),
            ("a.test/app:1", "b.test/app@KNOWN", false),
            ("a.test/app@KNOWN", "a.test/app", false),
            ("app:1", "app", false),
            ("app:1", "team/app:1", false),
            ("localhost/app:1", "app:1", false),
            ("app:1", "", false),
        ] {
            let [name, image] = [name, image].map(|it| {
                it.replace("HUB", &hub).replace("KNOWN", &known).replace("OTHER", &other)
            });
            let names = full(&name.parse().unwrap(), std::slice::from_ref(&known));
            assert_eq!(include(&names, &image), is_same, "{name} and {image}");
        }
    }
}
