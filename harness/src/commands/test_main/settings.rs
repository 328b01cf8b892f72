//! The flags of `seaworthy run`, for a test binary, whose own arguments are libtest's.

use clap::{Args, FromArgMatches};

use crate::engine::RunOptions;
use crate::plan::Selection;
use crate::report::ReportFiles;
use crate::support::error::InputError;

/// The variable that holds them.
pub(crate) const VARIABLE: &str = "SEAWORTHY_ARGS";

/// Reads the flags. Those that choose cases or the system go into `selection`.
pub(super) fn read(selection: &mut Selection) -> Result<(RunOptions, ReportFiles), InputError> {
    let refuse = |cause: &str| InputError::new(format_args!("{VARIABLE}: {cause}"));
    let text = std::env::var_os(VARIABLE).unwrap_or_default();
    let words = text.to_str().and_then(shlex::split);
    let words = words.ok_or_else(|| refuse("a quote is not closed, or it is not UTF-8"))?;

    let command = clap::Command::new("seaworthy run").no_binary_name(true).disable_help_flag(true);
    let command =
        ReportFiles::augment_args(RunOptions::augment_args(Selection::augment_args(command)));
    let targets = selection.targets.clone();
    let parsed = command.try_get_matches_from(words).and_then(|matches| {
        selection.update_from_arg_matches(&matches)?;
        Ok((RunOptions::from_arg_matches(&matches)?, ReportFiles::from_arg_matches(&matches)?))
    });
    let (mut options, files) = parsed
        .map_err(|error| refuse(error.to_string().trim_start_matches("error: ").trim_end()))?;
    if selection.targets != targets {
        return Err(refuse("it takes only flags; give a test's name to cargo"));
    }
    options.timelines = files.html.is_some();
    selection.allows_idle_filters = true;

    if std::env::var_os("NEXTEST_RUN_ID").is_some() {
        let each = "nextest starts a process for each test";
        if [&files.json, &files.junit, &files.html, &files.markdown].iter().any(|it| it.is_some()) {
            return Err(refuse(&format!(
                "{each}, and each would replace the report; use `cargo test`"
            )));
        }
        if options.cluster.keep && options.cluster.cluster.is_none() {
            return Err(refuse(&format!(
                "{each}, and each would keep a cluster; add --cluster NAME"
            )));
        }
    }
    Ok((options, files))
}
