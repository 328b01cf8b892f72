//! Remarks on checks that pass as they would in Chainsaw, but that could hardly have failed.

use serde_json::{Value, json};

use super::Acting;
use super::check::Goal;
use crate::api::ApiError;
use crate::api::admission::AdmissionError;
use crate::expr::chainsaw::{Assertion, Bindings, Comparison};
use crate::format::chainsaw::Document;
use crate::support::error::Position;
use crate::support::exec::Output;

impl Acting<'_> {
    pub(super) fn remark(&self, at: &Position, text: String) {
        self.context.remarks.add(at, [text]);
    }

    /// Reviews a check that has passed. `found` is about the object that came nearest to its tree.
    pub(super) fn review_check(
        &self,
        goal: Goal,
        document: &Document,
        assertion: &Assertion,
        found: Option<Comparison>,
    ) {
        let (at, Comparison { differences, empty_loops }) =
            (&document.at, found.unwrap_or_default());
        let is_about_objects = document.selector().is_some();
        if assertion.is_constant() {
            self.remark(at, "this tree reads no object and no binding, so it cannot fail".into());
        } else if goal == Goal::Match {
            for path in empty_loops {
                self.remark(at, format!("`{path}` had no item, so nothing below it was checked"));
            }
        } else if !is_about_objects && differences.iter().any(|it| it.actual.is_none()) {
            self.remark(
                at,
                "this tree has no `kind`, so its fields match nothing and it cannot fail".into(),
            );
        }
    }

    /// Reviews an `expect` that has passed on an error which is not about the object's admission.
    pub(super) async fn review_refusal(
        &self,
        check: &Value,
        object: &Value,
        error: Option<&ApiError>,
        at: &Position,
    ) {
        let Some(ApiError::Refused(status)) = error else { return };
        let is_beside_the_point = match AdmissionError::parse(&status.message) {
            Some(
                AdmissionError::CallFailed { .. }
                | AdmissionError::WebhookBroken { .. }
                | AdmissionError::ConversionFailed { .. }
                | AdmissionError::PolicyBroken { .. }
                | AdmissionError::QuotaUnknown,
            ) => true,
            Some(_) => false,
            None => matches!(status.code, 400 | 404 | 409 | 429 | 500..),
        };
        if is_beside_the_point && self.holds_with(check, object, &self.bindings, json!("?")).await {
            let said = &status.message;
            self.remark(at, format!("`expect` takes any error, and this one is no denial: {said}"));
        }
    }

    /// Reviews a command's `check` that has passed, though the command has not.
    pub(super) async fn review_command(
        &self,
        check: &Value,
        bindings: &Bindings,
        output: &Output,
        ending: &str,
    ) {
        let holds = |error| self.holds_with(check, &Value::Null, bindings, error);
        let remark = match output.status.code() {
            Some(0) => return,
            _ if holds(Value::Null).await => {
                format!("{ending}, and its `check` does not test `$error`")
            }
            Some(126 | 127) if holds(json!("?")).await => {
                "could not start a program, and its `check` takes any error".to_owned()
            }
            _ => return,
        };
        self.remark(&self.operation.at, format!("the command {remark}"));
    }

    async fn holds_with(
        &self,
        check: &Value,
        input: &Value,
        bindings: &Bindings,
        error: Value,
    ) -> bool {
        let found = self.compare(check, input, &bindings.with("error", error)).await;
        found.is_ok_and(|found| found.differences.is_empty())
    }
}
