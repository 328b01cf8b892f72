//! What a request asks for, read from its method and URL as the API server reads them.

use std::fmt;

use http::{Method, Uri};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A verb as RBAC names it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
}

impl Verb {
    pub(crate) fn writes(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A request for a resource. A field that does not apply is empty. The API version is left out,
/// since one program may reach the same objects through several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) verb: Verb,
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) subresource: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Call {
    /// Returns `None` for discovery, health checks and any other request that is not for a
    /// resource.
    pub(super) fn parse(method: &Method, uri: &Uri) -> Option<Self> {
        let parts: Vec<_> = uri.path().trim_matches('/').split('/').collect();
        let (group, rest) = match parts.as_slice() {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (watch_path, rest) = match rest {
            ["watch", rest @ ..] => (true, rest),
            _ => (false, rest),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let resource = *rest.first()?;
        let name = rest.get(1).copied().unwrap_or_default();
        let verb = match (method.as_str(), name.is_empty()) {
            ("GET", _) if watch_path => Verb::Watch,
            ("GET", true) if asks_to_watch(uri) => Verb::Watch,
            ("GET" | "HEAD", true) => Verb::List,
            ("GET" | "HEAD", false) => Verb::Get,
            ("POST", _) => Verb::Create,
            ("PUT", _) => Verb::Update,
            ("PATCH", _) => Verb::Patch,
            ("DELETE", true) => Verb::DeleteCollection,
            ("DELETE", false) => Verb::Delete,
            _ => return None,
        };
        Some(Self {
            verb,
            group: group.into(),
            resource: resource.into(),
            subresource: rest.get(2).copied().unwrap_or_default().into(),
            namespace: namespace.into(),
            // Some clients escape the colons in the names of roles.
            name: percent_encoding::percent_decode_str(name).decode_utf8_lossy().into(),
        })
    }

    /// Whether it is housekeeping, such as leader election, which no case is about.
    pub(crate) fn is_housekeeping(&self) -> bool {
        matches!(&*self.resource, "leases" | "events")
            || matches!(&*self.group, "authentication.k8s.io" | "authorization.k8s.io")
    }

    /// The verb and resource, without the object.
    pub(crate) fn topic(&self) -> String {
        let slash = if self.subresource.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.verb, self.resource, self.subresource)
    }
}

fn asks_to_watch(uri: &Uri) -> bool {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .find(|(key, _)| key == "watch")
        .is_some_and(|(_, value)| value != "0" && !value.eq_ignore_ascii_case("false"))
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.topic())?;
        match (self.namespace.as_str(), self.name.as_str()) {
            ("", "") => Ok(()),
            ("", name) => write!(f, " {name}"),
            (namespace, "") => write!(f, " in {namespace}"),
            (namespace, name) => write!(f, " {namespace}/{name}"),
        }
    }
}

/// Selects calls. A field that is `None`, or an empty list of verbs, matches any call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Selector {
    pub(crate) verbs: Vec<Verb>,
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) subresource: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) name: Option<String>,
}

impl Selector {
    /// As a group it matches any. As a resource it matches any call that is not housekeeping.
    pub(crate) const ANY: &str = "*";

    /// Selects every call with this verb that is not housekeeping.
    pub(crate) fn all_of(verb: Verb) -> Self {
        Self {
            verbs: vec![verb],
            group: Self::ANY.to_owned(),
            resource: Self::ANY.to_owned(),
            subresource: None,
            namespace: None,
            name: None,
        }
    }

    pub(crate) fn selects(&self, call: &Call) -> bool {
        let allows = |wanted: &Option<String>, found| wanted.as_ref().is_none_or(|w| w == found);
        (self.verbs.is_empty() || self.verbs.contains(&call.verb))
            && (self.group == call.group || self.group == Self::ANY)
            && (self.resource == call.resource
                || (self.resource == Self::ANY && !call.is_housekeeping()))
            && allows(&self.subresource, &call.subresource)
            && allows(&self.namespace, &call.namespace)
            && allows(&self.name, &call.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<Call> {
        let (method, uri) = line.split_once(' ').unwrap();
        Call::parse(&method.parse().unwrap(), &uri.parse().unwrap())
    }

    #[test]
    fn urls_are_read_as_the_server_reads_them() {
        for (line, expected) in [
            ("GET /api/v1/pods?limit=500", "list pods"),
            ("GET /api/v1/pods?watch=false", "list pods"),
            ("GET /api/v1/namespaces/a/pods?&watch=1", "watch pods in a"),
            ("GET /api/v1/watch/namespaces/a/pods/b", "watch pods a/b"),
            ("GET /api/v1/namespaces/a/pods/b?watch=true", "get pods a/b"),
            ("POST /api/v1/namespaces/a/pods/b/binding", "create pods/binding a/b"),
            (
                "PUT /apis/apps/v1/namespaces/a/deployments/b/status",
                "update deployments/status a/b",
            ),
            ("GET /api/v1/namespaces", "list namespaces"),
            ("DELETE /api/v1/namespaces/a", "delete namespaces a"),
            ("PUT /api/v1/namespaces/a/finalize", "update namespaces/finalize a"),
            ("DELETE /api/v1/namespaces/a/pods", "deletecollection pods in a"),
            ("PATCH /apis/x.io/v1/roles/system%3Aa+b", "patch roles system:a+b"),
        ] {
            assert_eq!(parse(line).unwrap().to_string(), expected, "{line}");
        }
        for line in ["GET /version", "GET /apis", "GET /api/v1", "GET /apis/apps/v1/", "GET /"] {
            assert_eq!(parse(line), None, "{line}");
        }
    }

    #[test]
    fn every_field_of_a_selector_narrows_it() {
        let selector = Selector {
            verbs: vec![Verb::Update, Verb::Patch],
            group: "apps".into(),
            resource: "deployments".into(),
            subresource: Some(String::new()),
            namespace: Some("a".into()),
            name: Some("b".into()),
        };
        let selects = |line| selector.selects(&parse(line).unwrap());
        assert!(selects("PUT /apis/apps/v1/namespaces/a/deployments/b"));
        assert!(selects("PATCH /apis/apps/v2/namespaces/a/deployments/b"));
        for line in [
            "GET /apis/apps/v1/namespaces/a/deployments/b",
            "PUT /apis/other/v1/namespaces/a/deployments/b",
            "PUT /apis/apps/v1/namespaces/a/daemonsets/b",
            "PUT /apis/apps/v1/namespaces/a/deployments/b/status",
            "PUT /apis/apps/v1/namespaces/other/deployments/b",
            "PUT /apis/apps/v1/namespaces/a/deployments/other",
        ] {
            assert!(!selects(line), "{line}");
        }
    }

    #[test]
    fn no_part_of_a_noisy_path_is_invented() {
        let pieces =
            ["/api/v1", "/apis/g/v1", "/namespaces", "/watch", "/a", "/", "%2", "?", "&", "="];
        for path in crate::support::noise::texts(&pieces, 20_000) {
            let call = path.parse().ok().and_then(|uri| Call::parse(&Method::GET, &uri));
            let parts =
                call.into_iter().flat_map(|it| [it.group, it.namespace, it.resource, it.name]);
            parts.for_each(|part| assert!(path.contains(&part), "{part:?} in {path:?}"));
        }
    }
}
