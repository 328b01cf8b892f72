//! `run`, `certify`, `explore`, `check`, `list` and `merge`.

use std::path::PathBuf;

use seaworthy::Selection;
use seaworthy::command::{
    Error, Exit, Invocation, Plan, Progress, Report, ReportFiles, RunOptions, Search, Terms,
    interrupted, plain,
};

use crate::built_in;
pub use crate::output::say;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub options: RunOptions,
    #[command(flatten)]
    pub files: ReportFiles,
}

impl Run {
    pub async fn report(
        &mut self,
        plan: Result<impl Into<Invocation>, Error>,
        progress: &Progress,
        interrupt: impl Future<Output = ()> + Send + 'static,
    ) -> Report {
        self.options.timelines |= self.files.html.is_some();
        let report = match plan {
            Ok(plan) => plan.into().run(&self.options, progress, |case| say(case), interrupt).await,
            Err(error) => Report::refused(error),
        };
        progress.finish();
        report
    }

    pub async fn once(
        &mut self,
        plan: Result<impl Into<Invocation>, Error>,
        progress: &Progress,
        interrupt: impl Future<Output = ()> + Send + 'static,
    ) -> Exit {
        conclude(&mut self.report(plan, progress, interrupt).await, &self.files)
    }
}

#[derive(clap::Args)]
pub struct Certify {
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    terms: Terms,
    /// Reach no cluster: print what would be created and run, and the roles that it needs
    #[arg(long)]
    plan: bool,
}

impl Certify {
    pub fn prepare(&mut self) -> Result<Invocation, Error> {
        let selection = built_in::offer(self.run.selection.clone())?;
        Ok(self.terms.prepare(selection, &mut self.run.options)?)
    }

    pub async fn run(mut self, progress: &Progress) -> Result<Exit, Error> {
        if self.plan {
            let selection = built_in::offer(self.run.selection)?;
            let preview = self.terms.preview(selection, &self.run.options, progress).await?;
            progress.above(|| say(preview.trim_end()));
            return Ok(Exit::Passed);
        }
        let plan = self.prepare();
        Ok(self.run.once(plan, progress, interrupted()).await)
    }
}

#[derive(clap::Args)]
pub struct Explore {
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    search: Search,
}

impl Explore {
    pub fn prepare(&self) -> Result<Invocation, Error> {
        Ok(self.search.prepare(plan(self.run.selection.clone())?, &self.run.options)?)
    }

    pub async fn run(mut self, progress: &Progress) -> Exit {
        let plan = self.prepare();
        self.run.once(plan, progress, interrupted()).await
    }
}

pub fn merge(reports: &[PathBuf], files: &ReportFiles) -> Result<Exit, Error> {
    let mut report = Report::merge(reports)?;
    report.troubles().for_each(say);
    Ok(conclude(&mut report, files))
}

/// Writes the report's files and its closing lines.
pub fn conclude(report: &mut Report, files: &ReportFiles) -> Exit {
    report.save(files);
    report.problems().for_each(crate::output::warn);
    say(report.summary());
    report.exit()
}

pub fn check(selection: Selection) -> Result<Exit, Error> {
    let cases = remarked_plan(selection)?.list().count();
    say(format_args!("no fault found in {cases} case(s)"));
    Ok(Exit::Passed)
}

pub fn list(selection: Selection) -> Result<Exit, Error> {
    for (id, _) in remarked_plan(selection)?.list() {
        say(plain(id));
    }
    Ok(Exit::Passed)
}

fn remarked_plan(selection: Selection) -> Result<Plan, Error> {
    let plan = plan(selection)?;
    plan.remarks().iter().for_each(|remark| crate::output::warn(plain(remark)));
    Ok(plan)
}

pub fn plan(selection: Selection) -> Result<Plan, Error> {
    Ok(Plan::load(&built_in::offer(selection)?)?)
}
