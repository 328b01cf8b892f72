//! The contents of KUTTL files.

/// A document of one of KUTTL's own kinds.
pub fn own(kind: &str, rest: &str) -> String {
    format!("apiVersion: kuttl.dev/v1beta1\nkind: {kind}\n{rest}\n")
}

pub fn step(rest: &str) -> String {
    own("TestStep", rest)
}

pub fn map(name: &str, rest: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n{rest}\n")
}
