//! A test's `cluster`, which may be an expression that comes to mean the default cluster.

use serde_json::Value;

use super::schema::one_cluster;
use super::{Binding, Test};
use crate::expr::chainsaw::{Bindings, Evaluator, Replies};
use crate::expr::jmespath::Error;
use crate::format::foreign::Fields;
use crate::support::error::InputError;

/// Refuses a test whose `cluster` is any but the default one, given its values and its `scenario`.
pub(super) fn check(spec: Fields, test: &Test, scenario: &[Binding]) -> Result<(), InputError> {
    let Some(cluster) = spec.text("cluster")? else { return Ok(()) };
    let name = || -> Result<String, Error> {
        let (mut bindings, replies) = (Bindings::default(), &Replies::new());
        bindings.set("values", test.values.clone());
        for Binding { name, value, compiler, .. } in scenario {
            let value =
                Evaluator { bindings: &bindings, replies }.fill(value, &Value::Null, *compiler);
            bindings.set(name, value?);
        }
        Evaluator { bindings: &bindings, replies }.text(&cluster, test.options.compiler)
    };
    if name().is_ok_and(|name| name.is_empty()) {
        Ok(())
    } else {
        Err(one_cluster(spec, "cluster"))
    }
}
