//! `run`, `check` and `list`.

use std::fmt::Display;
use std::io::Write;

use seaworthy::{Error, Exit, Plan, Progress, Report, ReportFiles, RunOptions, Selection, plain};

use crate::built_in;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub options: RunOptions,
    #[command(flatten)]
    files: ReportFiles,
}

impl Run {
    pub async fn once(
        &mut self,
        plan: Result<Plan, Error>,
        progress: &Progress,
        interrupt: impl Future<Output = ()> + Send + 'static,
    ) -> Exit {
        self.options.timelines = self.files.html.is_some();
        let mut report = match plan {
            Ok(plan) => plan.run(&self.options, progress, |case| say(case), interrupt).await,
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

pub fn plan(selection: Selection) -> Result<Plan, Error> {
    Ok(Plan::load(&built_in::offer(selection)?)?)
}

/// Prints a line. A closed pipe must not stop a run before it has cleaned up.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
