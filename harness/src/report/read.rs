//! Reads reports from JSON files, and from the logs of a Job's pods.

use std::path::Path;

use serde::Deserialize;

use super::{Report, VERSION};
use crate::support::error::{InputError, Position};

/// Starts the line of a log that holds a report.
const MARK: &str = "seaworthy-report: ";

impl Report {
    /// Reads what `--json` wrote.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        parse(&text(path)?, &Position::whole(path))
    }

    /// Reads every report in a log. A file with no marked line is read as one JSON report.
    pub(super) fn read_all(path: &Path) -> Result<Vec<Self>, InputError> {
        let (text, file) = (text(path)?, Position::whole(path));
        let logged = text.lines().enumerate().filter_map(|(line, text)| {
            Some(parse(text.strip_prefix(MARK)?, &Position { line, ..file.clone() }))
        });
        match logged.collect::<Result<Vec<_>, _>>()? {
            none if none.is_empty() => Ok(vec![parse(&text, &file)?]),
            reports => Ok(reports),
        }
    }

    /// The whole report as one line of a log, where `merge` finds it.
    pub fn log_line(&self) -> String {
        format!("{MARK}{}", serde_json::to_string(self).unwrap_or_default())
    }
}

fn text(path: &Path) -> Result<String, InputError> {
    let bytes = std::fs::read(path).map_err(|error| Position::whole(path).error(error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Parses one report. `after` is the line before `text` in its file, so that errors name the right
/// line.
fn parse(text: &str, after: &Position) -> Result<Report, InputError> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let unreadable = |error: serde_json::Error| {
        Position { line: after.line + error.line(), ..after.clone() }
            .error(format_args!("this is no JSON report: {error}"))
    };
    let report: Report = match serde_json::from_str::<Head>(text).map_err(unreadable)?.version {
        VERSION => serde_json::from_str(text).map_err(unreadable)?,
        other => {
            return Err(after.error(format_args!(
                "this report is of version {other}, and this Seaworthy reads version {VERSION}"
            )));
        }
    };
    let mut times = report.cases.iter().map(|case| case.seconds).chain([report.seconds]);
    match times.find(|seconds| std::time::Duration::try_from_secs_f64(*seconds).is_err()) {
        Some(seconds) => Err(after.error(format_args!("{seconds} is no number of seconds"))),
        None => Ok(report),
    }
}
