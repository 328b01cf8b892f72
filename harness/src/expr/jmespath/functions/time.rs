//! Functions on times.

use chrono::{DateTime, Datelike, FixedOffset, Local, SecondsFormat, TimeDelta, Timelike, Utc};
use serde_json::Value;

use super::super::{Outcome, hard, soft};
use super::Source::Clock;
use super::{Arguments, Function, MANY, duration, function, layout};

type Time = DateTime<FixedOffset>;

const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";
/// Go truncates from the start of the year 1.
const SECONDS_BEFORE_1970: i128 = 62_135_596_800;

pub(super) const FUNCTIONS: &[Function] = &[
    function("time_add", 2..=2, |a| shift(time(a, 0)?, span(a, 1)?)),
    function("time_after", 2..=2, |a| Ok((time(a, 0)? > time(a, 1)?).into())),
    function("time_before", 2..=2, |a| Ok((time(a, 0)? < time(a, 1)?).into())),
    function("time_between", 3..=3, |a| {
        let (at, start, end) = (time(a, 0)?, time(a, 1)?, time(a, 2)?);
        Ok((start < at && at < end).into())
    }),
    function("time_diff", 2..=2, |a| Ok(between(time(a, 0)?, time(a, 1)?))),
    function("time_now", 0..=MANY, |_| Ok(spell(Local::now().into()))).reading(Clock),
    function("time_now_utc", 0..=MANY, |_| Ok(spell(Utc::now().into()))).reading(Clock),
    function("time_parse", 2..=2, |a| layout::parse(a.text(0)?, a.text(1)?).map(spell)),
    function("time_since", 3..=3, |a| {
        let form = Some(a.text(0)?).filter(|form| !form.is_empty()).unwrap_or(RFC_3339);
        let end = match a.text(2)? {
            "" => Utc::now().into(),
            text => layout::parse(form, text)?,
        };
        Ok(between(layout::parse(form, a.text(1)?)?, end))
    })
    .reading(Clock),
    function("time_to_cron", 1..=1, |a| {
        let at = time(a, 0)?;
        let weekday = at.weekday().num_days_from_sunday();
        Ok(format!("{} {} {} {} {weekday}", at.minute(), at.hour(), at.day(), at.month()).into())
    }),
    function("time_truncate", 2..=2, |a| {
        let (at, step) = (time(a, 0)?, span(a, 1)?.max(1));
        let seconds = i128::from(at.timestamp()) + SECONDS_BEFORE_1970;
        let nanos = seconds * 1_000_000_000 + i128::from(at.nanosecond());
        shift(at, -(nanos.rem_euclid(step.into()) as i64))
    }),
    function("time_utc", 1..=1, |a| Ok(spell(time(a, 0)?.to_utc().into()))),
];

fn time(a: &Arguments, at: usize) -> Outcome<Time> {
    layout::parse(RFC_3339, a.text(at)?)
}

fn span(a: &Arguments, at: usize) -> Outcome<i64> {
    let text = a.text(at)?;
    duration::parse(text).ok_or_else(|| soft(format!("{text:?} is not a duration")))
}

fn spell(time: Time) -> Value {
    time.to_rfc3339_opts(SecondsFormat::Secs, true).into()
}

fn shift(time: Time, nanos: i64) -> Outcome {
    let shifted = time.checked_add_signed(TimeDelta::nanoseconds(nanos));
    shifted.map(spell).ok_or_else(|| hard("the time is out of range"))
}

fn between(start: Time, end: Time) -> Value {
    let limit = if end > start { i64::MAX } else { i64::MIN };
    duration::format((end - start).num_nanoseconds().unwrap_or(limit)).into()
}
