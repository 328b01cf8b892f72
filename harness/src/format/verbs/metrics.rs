//! The verb `metrics` waits until a counter of the system has moved.

use std::collections::BTreeMap;

use schemars::{JsonSchema, json_schema};
use serde::Deserialize;

use super::{Definition, Verb};
use crate::expr::Expression;
use crate::format::fields::{Field, Form, fields, schema};
use crate::format::reader::Reader;
use crate::format::requirements::{SystemUse, Visit};
use crate::support::error::InputError;

/// Matches a name that has no labels in Prometheus' braces.
const BARE_NAME: &str = "^[^{]*$";

const METRICS: Field<Series> = Field::with_schema(
    "metrics",
    "The system moves this counter.",
    || json_schema!({"anyOf": [{"type": "string", "pattern": BARE_NAME}, schema::of::<Series>()]}),
);

fields! {
    /// The fields that may stand beside `metrics`.
    enum Fields {
        /// A CEL test on the `increase` since the case began, and on the `value`. The default is
        /// `increase >= 1`.
        const WHERE: Expression = "where";
    }
}

/// Selects series of a metric, whose values are summed.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Series {
    /// The name of the metric.
    #[schemars(pattern(BARE_NAME))]
    pub name: String,
    /// Only the series that have these labels count.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Only the series of this process or workload count.
    pub process: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct MetricQuery {
    pub series: Series,
    /// Whether only the run can tell the process.
    has_open_process: bool,
    pub test: Expression,
}

impl Definition for MetricQuery {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: METRICS.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        let process = self.series.process.as_deref().filter(|_| !self.has_open_process);
        step.requirements.reads_counters = true;
        step.requirements.use_system(SystemUse::Metrics, step.at, process);
        Ok(())
    }
}

fn read(step: &Reader) -> Result<MetricQuery, InputError> {
    let argument = step.argument(METRICS)?;
    let at = &argument.node.at;
    let series = match argument.node.as_str() {
        Some(name) => Series { name: name.to_owned(), ..Series::default() },
        None => argument.node.parse()?,
    };
    if series.name.contains('{') && !argument.is_open() && !argument.is_open_at(&["name"]) {
        return Err(
            at.error("write labels apart from the name: `{name: NAME, labels: {KEY: VALUE}}`")
        );
    }
    let test = step.expression(Fields::WHERE, &["increase", "value"])?;
    Ok(MetricQuery {
        series,
        has_open_process: argument.is_open_at(&["process"]),
        test: test.map_or_else(|| Expression::compile("increase >= 1", at), Ok)?,
    })
}
