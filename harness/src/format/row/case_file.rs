//! The fields of a case file, and the rows that it gives.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::around::TEST_FORM;
use super::needs::Need;
use super::settings::MAX_NODES;
use super::{Body, PodOutcome, Row, Settings};
use crate::format::fields::{Form, fields, schema};
use crate::format::invariant::Invariant;
use crate::format::step::WrittenStep;
use crate::format::suite::Suite;
use crate::support::error::InputError;
use crate::yaml::{Node, Period};

const MAX_ROWS: usize = 100_000;

fields! {
    /// The fields of a case file.
    pub(in crate::format) enum CaseFields {
        /// Says what the case shows.
        const DESCRIPTION: String = "description";
        /// The case is skipped unless the cluster and the system have all of these.
        const NEEDS: Vec<Need> = "needs" => || schema::one_or_more(schema::of::<Need>());
        /// The case gets this many simulated nodes of its own.
        const NODES: usize = "nodes", within(0..=MAX_NODES as u64);
        /// Says what simulated nodes do with the case's pods.
        const PODS: PodOutcome = "pods";
        /// The case's namespace gets these labels.
        const NAMESPACE_LABELS: BTreeMap<String, String> = "namespaceLabels";
        /// Each step may take this long. The default is the suite's timeout, or 30s.
        const TIMEOUT: Period = "timeout";
        /// No other case runs meanwhile.
        const ALONE: bool = "alone";
        /// These processes of the system may exit during the case, and are then started again.
        const MAY_EXIT: Vec<String> = "mayExit";
        /// The case's commands start in this directory, which is relative to the case's own.
        const DIRECTORY: PathBuf = "directory";
        /// The case runs once for each of these maps, which is bound to `row`.
        const ROWS: Vec<Value> = "rows" => rows_schema, literal;
        /// These must hold over every revision during the case.
        const INVARIANTS: Vec<Invariant> = "invariants", literal;
        /// The case runs this test of KUTTL or Chainsaw, in that test's suite.
        const TEST: Value = "test" => || TEST_FORM.schema(), literal;
        /// These steps run in order. Each has one verb.
        const STEPS: Vec<WrittenStep<'static>> = "steps", literal;
        /// These steps run after a failure, before `finally`. Their output is kept as evidence.
        const ON_FAILURE: Vec<WrittenStep<'static>> = "onFailure", literal;
        /// These steps run however the others end, before cleanup.
        const FINALLY: Vec<WrittenStep<'static>> = "finally", literal;
    }
}

pub(in crate::format) const CASE_FILE: Form = Form::of(&[CaseFields::KEYS]);

/// Returns the schema of a case file. With no steps, invariants or test it would check nothing.
pub(in crate::format) fn case_schema() -> Schema {
    let has = |list: &str| json!({"required": [list], "properties": {list: {"minItems": 1}}});
    let mut schema = CASE_FILE.schema();
    let either = [CaseFields::STEPS.name(), CaseFields::INVARIANTS.name()].map(has);
    let has_test = json!({"required": [CaseFields::TEST.name()]});
    schema.insert("anyOf".into(), either.into_iter().chain([has_test]).collect());
    schema
}

impl Row {
    /// Returns the rows of a case file, each with its id. [`Self::check`] reads the rest.
    pub fn rows(path: &Path, id: &str, suite: &Arc<Suite>) -> Result<Vec<Self>, InputError> {
        let file = Arc::new(suite.read_case(path)?);
        CASE_FILE.check_keys(&file)?;
        let new_row = |id, row: Option<&Node>| Self {
            id,
            suite: suite.clone(),
            at: row.unwrap_or(&file).at.clone(),
            settings: Settings::default(),
            is_setup: false,
            body: Body::Steps,
            file: file.clone(),
            row: row.cloned(),
        };
        let Some(table) = CaseFields::ROWS.get(&file) else {
            return Ok(vec![new_row(id.to_owned(), None)]);
        };
        match table.items()?.len() {
            0 => return Err(table.at.error("`rows` is empty, so nothing would run")),
            count if count > MAX_ROWS => {
                let message = format!("{count} rows are past the limit of {MAX_ROWS}");
                return Err(table.at.error(message));
            }
            _ => {}
        }
        let (mut rows, mut lines) = (Vec::new(), HashMap::new());
        for row in table.items()? {
            let name = name_of(row)?;
            if let Some(line) = lines.insert(name.clone(), row.at.line) {
                let message = format!("the row on line {line} is also named `{name}`");
                return Err(row.at.error(message));
            }
            rows.push(new_row(format!("{id}/{name}"), Some(row)));
        }
        Ok(rows)
    }
}

fn name_of(row: &Node) -> Result<String, InputError> {
    row.entries()?;
    match row.get("name").map(Node::to_json) {
        Some(Value::String(name))
            if !name.trim().is_empty() && !name.contains(char::is_control) =>
        {
            Ok(name)
        }
        Some(Value::Number(number)) => Ok(number.to_string()),
        Some(Value::Bool(_)) => {
            Err(row.at.error("YAML reads this row's name as true or false; put it in quotes"))
        }
        _ => Err(row.at.error("each row needs a `name` of one line")),
    }
}

fn rows_schema() -> Schema {
    let name = json!({
        "description": "The name of the row, which ends its id.",
        "type": ["string", "number"],
        "pattern": r"\S",
        "not": {"type": "string", "pattern": r"[\x00-\x1f\x7f-\x9f]"},
    });
    let row = json!({"type": "object", "required": ["name"], "properties": {"name": name}});
    json_schema!({"type": "array", "minItems": 1, "maxItems": MAX_ROWS, "items": row})
}
