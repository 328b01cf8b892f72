//! Writes a report's files, each whole or not at all.

use std::io;
use std::path::{Path, PathBuf};

use super::{Problem, ProblemKind, Report};
use crate::support::error::Doing;
use crate::support::whole_file::write_whole;

/// The cache keeps the evidence of this many runs.
const KEPT_RUNS: usize = 20;
/// The files in the folder of one case: its objects, its events and the log.
pub(crate) const EVIDENCE: [&str; 3] = ["objects.json", "events.txt", "log.txt"];

/// The files that a run leaves. Each is written however the run ends.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct ReportFiles {
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the report as one HTML page, with the likely causes, timeline and log of each failure
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write a summary in Markdown
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Where the objects, events and logs of failed cases go [default: in the cache]
    #[arg(long, value_name = "DIR", env = "SEAWORTHY_EVIDENCE")]
    pub evidence: Option<PathBuf>,
}

type Form = fn(&Report) -> io::Result<Vec<u8>>;

impl Report {
    /// Writes the files. If one cannot be written, the run is no pass, and the others say so.
    pub fn save(&mut self, files: &ReportFiles) {
        if let Err(error) = self.save_evidence(files.evidence.as_deref()) {
            self.add_problem(Problem::new(ProblemKind::Output, error));
        }
        let forms: [(&Option<PathBuf>, Form); 4] = [
            (&files.html, |report| report.html().map(String::into_bytes)),
            (&files.json, |report| Ok(serde_json::to_vec_pretty(report)?)),
            (&files.junit, Report::junit),
            (&files.markdown, |report| Ok(report.markdown().into_bytes())),
        ];
        let mut forms: Vec<_> =
            forms.into_iter().filter_map(|(path, form)| Some((path.as_deref()?, form))).collect();
        let mut next = 0;
        while let Some(&(path, form)) = forms.get(next) {
            next += 1;
            if let Err(error) = form(self)
                .and_then(|bytes| write_whole(path, &bytes))
                .doing(format_args!("write {}", path.display()))
            {
                // A file at this path is from an earlier run, or states an outcome that this
                // problem has just changed. The other files are written again for the same reason.
                if path.symlink_metadata().is_ok_and(|found| found.is_file()) {
                    let _ = std::fs::remove_file(path);
                }
                self.add_problem(Problem::new(ProblemKind::Output, error));
                forms.remove(next - 1);
                next = 0;
            }
        }
    }

    fn save_evidence(&mut self, chosen: Option<&Path>) -> Result<(), crate::support::error::Error> {
        if self.deploy_logs.is_empty() && self.cases.iter().all(|case| case.evidence.is_empty()) {
            return Ok(());
        }
        let root = match chosen {
            Some(dir) => dir.to_owned(),
            None => prune(crate::support::cache::cache_dir()?.join("evidence")),
        };
        let dir = root.join(&self.run);
        let deployments = (self.deploy_logs.iter())
            .map(|(system, log)| (format!("deploy-{system}"), vec![(EVIDENCE[2], log)]));
        let cases = self.cases.iter().filter(|case| !case.evidence.is_empty()).map(|case| {
            (
                case.id.clone(),
                case.evidence.iter().map(|(file, content)| (*file, content)).collect(),
            )
        });
        for ((name, files), number) in cases.chain(deployments).zip(1..) {
            let name: String = name
                .chars()
                .map(|char| if char.is_ascii_alphanumeric() { char } else { '-' })
                .take(100)
                .collect();
            for (file, content) in files {
                let path = dir.join(format!("{number:02}-{name}")).join(file);
                write_whole(&path, without_secrets(file, content).as_bytes())
                    .doing(format_args!("write {}", path.display()))?;
            }
        }
        self.evidence = Some(dir);
        Ok(())
    }
}

/// Hides secrets in one file of evidence. JSON is searched value by value, so that it stays valid.
fn without_secrets(file: &str, content: &str) -> String {
    if file != EVIDENCE[0] {
        return crate::support::secrets::scrub(content);
    }
    serde_json::to_string_pretty(&objects_without_secrets(content)).unwrap_or_default()
}

pub(super) fn objects_without_secrets(json: &str) -> Vec<crate::api::Object> {
    let mut objects: Vec<crate::api::Object> = serde_json::from_str(json).unwrap_or_default();
    objects.iter_mut().for_each(|object| crate::support::secrets::scrub_object(&mut object.0));
    objects
}

/// Whether the file at `path`, which begins with `start`, is a report in one of our forms.
pub(crate) fn begins_a_report(start: &str, path: &Path) -> bool {
    let is_page = start.starts_with("<!doctype html>") && start.contains("<title>Seaworthy: ");
    let is_junit = start.starts_with("<?xml") && start.contains("<testsuites name=\"seaworthy");
    let may_be_json = start.starts_with('{')
        && ["\"seaworthy\"", "\"cases\""].iter().any(|key| start.contains(key));
    is_page
        || is_junit
        || start.starts_with("## Seaworthy: ")
        || (may_be_json && Report::read(path).is_ok())
}

/// Makes room for one more run in the cache's evidence.
fn prune(root: PathBuf) -> PathBuf {
    let mut runs: Vec<_> = root.read_dir().into_iter().flatten().flatten().collect();
    runs.sort_by_cached_key(|run| {
        std::cmp::Reverse(run.metadata().and_then(|it| it.modified()).ok())
    });
    for old in runs.iter().skip(KEPT_RUNS - 1) {
        // Another run may be removing the same directory.
        let _ = std::fs::remove_dir_all(old.path());
    }
    root
}
