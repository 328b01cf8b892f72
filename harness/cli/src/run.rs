//! `run`, `check` and `list`.

use std::fmt::Display;
use std::io::Write;

use seaworthy::{Error, Exit, Plan, Progress, Report, ReportFiles, RunOptions, Selection, plain};

use crate::built_in;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    files: ReportFiles,
}

impl Run {
    pub async fn run(mut self, progress: &Progress) -> Exit {
        self.options.timelines = self.files.html.is_some();
        let mut report = match plan(self.selection) {
            Ok(plan) => {
                plan.run(&self.options, progress, |case| say(case), seaworthy::interrupted()).await
            }
            Err(error) => Report::refused(error),
        };
        progress.finish();
        report.save(&self.files);
        for problem in report.problems() {
            let _ = writeln!(std::io::stderr(), "{problem}");
        }
        say(report.summary());
        report.exit()
    }
}

pub fn check(selection: Selection) -> Result<Exit, Error> {
    let cases = plan(selection)?.list().count();
    say(format_args!("no fault found in {cases} case(s)"));
    Ok(Exit::Passed)
}

pub fn list(selection: Selection) -> Result<Exit, Error> {
    for (id, _) in plan(selection)?.list() {
        say(plain(id));
    }
    Ok(Exit::Passed)
}

fn plan(selection: Selection) -> Result<Plan, Error> {
    Ok(Plan::load(&built_in::offer(selection)?)?)
}

/// Prints a line. A closed pipe must not stop a run before it has cleaned up.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
