//! The JSON Schemas of case, suite and system files, for editors.
//!
//! They are built from the fields and types through which the loader reads those files, and accept
//! what it accepts. Only the loader can refuse:
//!
//! - what is in another file, or is missing there, such as a path, a program, a feature of the
//!   suite or a Deployment that a process replaces;
//! - what a template gives, and any fault inside CEL, a regular expression or a glob;
//! - what depends on other entries, such as two rows or processes with one name, a `release` with
//!   no earlier `hold`, or a case none of whose steps is a check;
//! - a name, label or subresource that Kubernetes rules out, another tool's template, and the
//!   items of a `List` or of a list inside a list;
//! - a command whose program or `sh -c` script is blank, and a length of time over 24 hours;
//! - what is lost when YAML becomes JSON, such as a repeated key, a tag, `1.0` for `1`, or `null`
//!   for the word `~`, and input that is past the limits on size.
//!
//! The schemas are stricter in three ways. They check the steps that the loader leaves unread for
//! an `if`, an empty `each` or an unclaimed feature. They want a required key spelled out, and not
//! given by a template. And they refuse the forms that serde takes by accident: a list for a map of
//! named fields, and `{word: null}` for a word.

#[cfg(test)]
mod tests;

use schemars::Schema;
use serde_json::json;

use super::{row, suite, system};

pub(crate) fn case() -> Schema {
    root("Case", "A Seaworthy case.", row::case_schema())
}

pub(crate) fn suite() -> Schema {
    let mut schema = root("Suite", "A Seaworthy suite.", suite::SUITE_FORM.schema());
    // A file of nothing but comments still marks the root of a suite.
    schema.insert("type".into(), json!(["object", "null"]));
    schema
}

pub(crate) fn system() -> Schema {
    root("System", "A system that Seaworthy tests.", system::SYSTEM_FILE.schema())
}

fn root(title: &str, description: &str, mut schema: Schema) -> Schema {
    // This is the newest draft that yaml-language-server has long understood.
    schema.insert("$schema".into(), schemars::consts::meta_schemas::DRAFT07.into());
    schema.insert("title".into(), title.into());
    schema.insert("description".into(), description.into());
    schema
}
