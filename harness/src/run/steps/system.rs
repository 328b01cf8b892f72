//! `logs`, `metrics` and `restart`.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::span;
use crate::pace::Pace;
use crate::prometheus::{self, Key};
use crate::run::context::{Context, Frame, locked};
use crate::run::fault::Fault;
use crate::suite::system_steps::{LogQuery, MetricQuery, Series};
use crate::system::RestartUntil;

pub(super) async fn logs(
    context: &Context,
    query: &LogQuery,
    frame: &Frame,
) -> Result<Value, Fault> {
    let (system, deadline) = (context.system()?, Instant::now() + frame.timeout);
    let (mut cursor, mut found) = (context.log_start, Vec::new());
    loop {
        let last = Instant::now() >= deadline;
        let (lines, next) = tokio::select! {
            read = system.log(cursor, !last) => read?,
            () = sleep_until(deadline), if !last => continue,
        };
        cursor = next;
        found.extend(lines.into_iter().filter(|line| query.finds(line)).map(|line| line.text));
        if found.len() >= query.count {
            return Ok(found.into());
        }
        if last {
            let (wanted, limit) = (query.count, span(frame.timeout));
            return Err(Fault::failed(format_args!(
                "expected {wanted} log line(s) with {query} within {limit}, but there were {}",
                found.len()
            )));
        }
    }
}

/// For each process, what to take from a series' value to get its increase in this case.
#[derive(Default)]
pub(crate) struct Counters(Option<HashMap<String, HashMap<Key, f64>>>);

impl Counters {
    pub async fn start(context: &Context) -> Result<(), Fault> {
        let mut offsets = HashMap::new();
        for process in context.system()?.processes() {
            offsets.insert(process.clone(), scrape(context, process).await?);
        }
        *locked(&context.counters) = Self(Some(offsets));
        Ok(())
    }
}

async fn scrape(context: &Context, process: &str) -> Result<HashMap<Key, f64>, Fault> {
    Ok(prometheus::samples(&context.system()?.metrics(process).await?.unwrap_or_default())
        .collect())
}

/// The value and the increase, summed over the series that are meant; `None` if there is none.
async fn read(context: &Context, series: &Series) -> Result<Option<(f64, f64)>, Fault> {
    let meant = |key: &Key| {
        key.name == series.name
            && series.labels.iter().all(|(name, value)| key.labels.get(name) == Some(value))
    };
    let sum = |samples: &HashMap<Key, f64>| {
        samples.iter().filter(|(key, _)| meant(key)).map(|(_, value)| *value).reduce(|a, b| a + b)
    };
    let mut total = None;
    for process in context
        .system()?
        .processes()
        .iter()
        .filter(|it| series.process.as_ref().is_none_or(|named| named == *it))
    {
        let value = sum(&scrape(context, process).await?);
        let offset = locked(&context.counters).0.as_ref().and_then(|all| sum(all.get(process)?));
        if value.or(offset).is_some() {
            let (value, offset) = (value.unwrap_or(0.0), offset.unwrap_or(0.0));
            let (values, increases) = total.unwrap_or((0.0, 0.0));
            total = Some((values + value, increases + value - offset));
        }
    }
    Ok(total)
}

pub(super) async fn metrics(
    context: &Context,
    query: &MetricQuery,
    frame: &Frame,
) -> Result<Value, Fault> {
    let (deadline, mut pace) =
        (Instant::now() + frame.timeout, Pace::up_to(Duration::from_millis(50)));
    // Counters are whole, and CEL does no arithmetic across int and double.
    let number = |value: f64| if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
    loop {
        let last = Instant::now() >= deadline;
        let instead = match read(context, &query.series).await? {
            None => "the system serves no such series".to_owned(),
            Some((value, increase)) => match query.test.test(
                &frame.scope.with("value", &number(value)).with("increase", &number(increase)),
            ) {
                Ok(true) => {
                    return Ok(json!({"value": number(value), "increase": number(increase)}));
                }
                Ok(false) => format!("its increase is {increase} and its value {value}"),
                Err(cause) => cause,
            },
        };
        if last {
            let (test, name, limit) =
                (query.test.source(), &query.series.name, span(frame.timeout));
            return Err(Fault::failed(format_args!(
                "expected `{test}` of {name} within {limit}, but {instead}"
            )));
        }
        pace.pause().await;
    }
}

pub(super) async fn restart(
    context: &Context,
    process: &str,
    until: RestartUntil,
    frame: &mut Frame,
) -> Result<Value, Fault> {
    // The new process counts from zero, and what the old one counted in this case still counts.
    if locked(&context.counters).0.is_some() {
        let last = scrape(context, process).await?;
        if let Some(offsets) =
            locked(&context.counters).0.as_mut().and_then(|all| all.get_mut(process))
        {
            for (key, value) in last {
                *offsets.entry(key).or_default() -= value;
            }
        }
    }
    frame.floor = None;
    context.system()?.restart(process, until, frame.timeout).await?;
    Ok(Value::Null)
}
