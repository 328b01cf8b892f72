//! The API server's own count of webhook calls, from `/metrics`. It is the only trace that a
//! webhook leaves when it lets a request pass unchanged.
//!
//! The count of conversions is of no use: it includes empty objects, for which nobody is called.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;

use super::inventory::HookType;
use crate::api::{Api, ApiError, Request};
use crate::support::prometheus::{Key, samples};

const SERIES: [&str; 6] = [
    "process_start_time_seconds",
    "apiserver_admission_webhook_request_total",
    "apiserver_admission_webhook_admission_duration_seconds_count",
    "apiserver_admission_webhook_rejection_count",
    "apiserver_admission_webhook_fail_open_count",
    "apiserver_admission_match_condition_exclusions_total",
];

pub(super) type Reading = Result<Arc<Counters>, ApiError>;

/// Shares readings of `/metrics` between webhooks, since each is megabytes of text.
#[derive(Default)]
pub(super) struct CounterCache(Mutex<Option<(Instant, Reading)>>);

impl CounterCache {
    /// Returns a reading that was begun after `moment`. Without a `moment`, any reading will do.
    pub(super) async fn read(&self, api: &Api, moment: Option<Instant>) -> Reading {
        let mut last = self.0.lock().await;
        match &*last {
            Some((_, Err(error))) if error.code() == Some(403) => return Err(error.clone()),
            Some((begun, Ok(counters))) if Some(*begun) > moment => return Ok(counters.clone()),
            _ => {}
        }
        let begun = Instant::now();
        let reply = api.send(&Request::get("/metrics").accept("text/plain")).await;
        let reading =
            reply.map(|reply| Arc::new(Counters::parse(&String::from_utf8_lossy(&reply.body))));
        *last = Some((begun, reading.clone()));
        reading
    }
}

/// What the API server has counted for one webhook.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Calls {
    /// Calls in which the webhook allowed or denied the request.
    pub answered: f64,
    pub failed: f64,
    /// Calls after which the request went on, which includes those that failed open. Before 1.23
    /// this is the only count of calls that were allowed.
    pub passed: f64,
    /// Requests that matched its rules and selectors, but not its `matchConditions`.
    pub excluded: f64,
}

/// One reading of the counters.
#[derive(Debug, Default)]
pub(super) struct Counters {
    /// The start time tells apart the API servers behind one address, each of which counts for
    /// itself.
    server_started: Option<f64>,
    calls: HashMap<(HookType, String), Calls>,
}

impl Counters {
    pub(super) fn parse(metrics: &str) -> Self {
        // Nearly all of the text is about other things, and not worth taking apart.
        let wanted = |line: &&str| SERIES.iter().any(|prefix| line.starts_with(prefix));
        let mut counters = Self::default();
        for (key, value) in metrics.lines().filter(wanted).flat_map(samples) {
            match key.name.strip_prefix("apiserver_") {
                Some(series) => drop(counters.add(series, &key, value)),
                None => counters.server_started = Some(value),
            }
        }
        counters
    }

    fn add(&mut self, series: &str, key: &Key, value: f64) -> Option<()> {
        let label = |name: &str| key.labels.get(name).map(String::as_str);
        let count: fn(&mut Calls) -> &mut f64 = match series {
            "admission_webhook_request_total"
                if label("code")? == "200" && label("rejected")? == "false" =>
            {
                |calls| &mut calls.answered
            }
            "admission_webhook_admission_duration_seconds_count"
                if label("rejected")? == "false" =>
            {
                |calls| &mut calls.passed
            }
            "admission_webhook_rejection_count" if label("error_type")? == "no_error" => {
                |calls| &mut calls.answered
            }
            "admission_webhook_rejection_count" | "admission_webhook_fail_open_count" => {
                |calls| &mut calls.failed
            }
            "admission_match_condition_exclusions_total" if label("kind")? == "webhook" => {
                |calls| &mut calls.excluded
            }
            _ => return None,
        };
        let hook_type =
            if label("type")? == "admit" { HookType::Mutating } else { HookType::Validating };
        *count(self.calls.entry((hook_type, label("name")?.to_owned())).or_default()) += value;
        Some(())
    }

    /// The calls between two readings, if they are known to be from one server.
    pub(super) fn since(&self, before: &Self, hook_type: HookType, name: &str) -> Option<Calls> {
        let key = (hook_type, name.to_owned());
        let [now, then] = [self, before].map(|c| c.calls.get(&key).copied().unwrap_or_default());
        (self.server_started? == before.server_started?).then_some(Calls {
            answered: now.answered - then.answered,
            failed: now.failed - then.failed,
            passed: now.passed - then.passed,
            excluded: now.excluded - then.excluded,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READING: &str = r#"
apiserver_admission_webhook_request_total{code="200",name="a.io",operation="CREATE",rejected="false",type="admit"} 2
apiserver_admission_webhook_request_total{code="503",name="a.io",operation="CREATE",rejected="false",type="validating"} 5
apiserver_admission_webhook_fail_open_count{name="a.io",type="validating"} 5
process_start_time_seconds 1.7e+09
"#;

    #[test]
    fn a_call_that_failed_open_is_no_answer() {
        let before = Counters::parse("process_start_time_seconds 1.7e+09");
        let calls = |hook_type| Counters::parse(READING).since(&before, hook_type, "a.io").unwrap();
        assert_eq!(calls(HookType::Mutating), Calls { answered: 2.0, ..Calls::default() });
        assert_eq!(calls(HookType::Validating), Calls { failed: 5.0, ..Calls::default() });
    }

    #[test]
    fn readings_of_two_servers_are_not_compared() {
        let other = Counters::parse("process_start_time_seconds 1.6e+09");
        assert_eq!(Counters::parse(READING).since(&other, HookType::Mutating, "a.io"), None);
        let undated = Counters::parse(&READING.replace("process_start", "other"));
        assert_eq!(undated.since(&Counters::default(), HookType::Mutating, "a.io"), None);
    }
}
