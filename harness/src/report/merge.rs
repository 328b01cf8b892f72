//! Joins the reports of a run's shards.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::certificate::Image;
use super::{Report, Shard};
use crate::support::error::{InputError, Position};

/// The report of one shard, or of those that have been joined so far.
struct Part {
    shard: Shard,
    at: Position,
    report: Report,
}

impl Report {
    /// Merges the reports of all the shards of one run. A file that is a log may hold several
    /// reports.
    pub fn merge(files: &[PathBuf]) -> Result<Self, InputError> {
        let mut parts = Vec::new();
        for file in files {
            for report in Self::read_all(file)? {
                parts.push(Part::of(report, Position::whole(file))?);
            }
        }
        parts.sort_by_key(|part| part.shard.part);
        // If any shard wrote to a file of the suite or the system, no shard is compared by that
        // file. The first shard collects those names here, and passes them on to the others below.
        for later in 1..parts.len() {
            let (first, rest) = parts.split_at_mut(later);
            first[0].differing_files(&mut rest[0]);
        }
        let mut parts = parts.into_iter();
        let mut whole = parts.next().ok_or_else(|| InputError::new("there is no report"))?;
        let mut seen = BTreeSet::from([whole.shard.part]);
        for mut part in parts {
            if let Some(difference) = whole.difference(&mut part) {
                return Err(part.at.error(difference));
            }
            let Shard { part: number, of, .. } = part.shard;
            if !seen.insert(number) {
                return Err(part.at.error(format_args!("shard {number}/{of} is given twice")));
            }
            whole.report.absorb(part.report);
        }
        let Part { shard, report: mut whole, .. } = whole;
        if let Some(missing) = (1..=shard.of).find(|part| !seen.contains(part)) {
            return Err(InputError::new(format_args!("shard {missing}/{} is missing", shard.of)));
        }
        whole.close_search();
        let rows = whole.cases.iter().filter(|it| it.repetition == 1 && !whole.is_finding(it));
        if super::digest::of_lines(rows.map(|case| case.id.as_str())) != shard.rows {
            return Err(InputError::new(
                "the shards do not cover each row once; give all of them the same --balance",
            ));
        }
        if let Some(lost) = whole.lost_repetitions(whole.repeat.unwrap_or(1)) {
            return Err(InputError::new(lost));
        }
        whole.notes = Vec::from_iter(shard.systems.is_none().then(|| {
            "these shards were merged by the older rule, which knows a system only by its name"
                .to_owned()
        }));
        whole.suites.iter_mut().for_each(super::SuiteReport::sum_up);
        whole.cases.sort_by(|a, b| (&a.id, a.repetition).cmp(&(&b.id, b.repetition)));
        whole.settle();
        Ok(whole)
    }

    fn absorb(&mut self, part: Self) {
        self.started = part.started.min(std::mem::take(&mut self.started));
        self.seconds = self.seconds.max(part.seconds);
        self.cluster = self.cluster.take().or(part.cluster);
        match part.exploration.filter(|_| self.lists_plans()) {
            Some(search) => self.absorb_search(search, part.cases),
            None => self.cases.extend(part.cases),
        }
        self.problems.extend(part.problems);
        self.add_simulated(part.simulated);
        if let Some((ours, theirs)) = self.certificate.as_mut().zip(part.certificate) {
            ours.command = format!("{}\n{}", ours.command, theirs.command);
            let limits: indexmap::IndexSet<_> =
                ours.limits.drain(..).chain(theirs.limits).collect();
            ours.limits.extend(limits);
            let images: BTreeSet<_> = ours.images.drain(..).chain(theirs.images).collect();
            ours.images.extend(images);
        }
    }
}

impl Part {
    fn of(mut report: Report, at: Position) -> Result<Self, InputError> {
        let Some(shard) = report.shard.take() else {
            let cause = report.problems().next().map(|it| format!(": {it}")).unwrap_or_default();
            return Err(at.error(format_args!("this is not the report of a shard{cause}")));
        };
        Ok(Self { shard, at, report })
    }

    /// Returns the reason why `other` cannot be a shard of the same run, if there is one.
    fn difference(&mut self, other: &mut Self) -> Option<String> {
        let files = self.differing_files(other);
        let (ours, theirs, origin) = (&self.report, &other.report, &self.at);
        if ours.without_system != theirs.without_system {
            return Some(format!(
                "of this and {origin}, only one is of a control run (--without-system)"
            ));
        }
        if ours.lists_plans() != theirs.lists_plans() {
            let cause = ours.problems().chain(theirs.problems()).next();
            let cause = cause.map(|it| format!("; {it}")).unwrap_or_default();
            return Some(format!(
                "of this and {origin}, only one lists the plans of `explore`{cause}"
            ));
        }
        let suites = |report: &Report| -> Vec<_> {
            let all = report.suites.iter();
            all.map(|it| (it.name.clone(), it.contents.is_none().then(|| it.digest.clone())))
                .collect()
        };
        let required = |report: &Report| {
            let profiles = report.certificate.as_ref().map(|it| it.profiles.iter());
            profiles.map(|all| all.map(|it| it.required.clone()).collect::<Vec<_>>())
        };
        let server = |report: &Report| {
            report.cluster.as_ref().map(|it| (it.provider, it.server_version.clone()))
        };
        let is_older_format = self.shard.systems.is_none();
        let (files, names) = files.unzip();
        let differences = [
            (is_older_format != other.shard.systems.is_none(), "release of Seaworthy"),
            (suites(ours) != suites(theirs), "suite"),
            (self.shard.of != other.shard.of, "number of shards"),
            (files.is_some(), files.unwrap_or_default()),
            (
                self.shard.selection != other.shard.selection || required(ours) != required(theirs),
                "selection of cases or system",
            ),
            (ours.repeat != theirs.repeat, "--repeat"),
            (
                server(ours).zip(server(theirs)).is_some_and(|(a, b)| a != b),
                "provider or server version",
            ),
            (!is_older_format && ran_other_images(ours, theirs), "build of the system"),
        ];
        let (_, what) = differences.into_iter().find(|(differs, _)| *differs)?;
        let names = names.filter(|_| files == Some(what)).map(|names| format!(": see {names}"));
        Some(format!("this is of a different {what} than {origin}{}", names.unwrap_or_default()))
    }

    /// Returns "suite" or "system" and the names of its files that differ in `other`, if any do. As
    /// a side effect, each part drops the files that the other has left unchecked.
    fn differing_files(&mut self, other: &mut Self) -> Option<(&'static str, String)> {
        let suites = self.report.suites.iter_mut().zip(&mut other.report.suites);
        let suites = suites.filter_map(|(ours, theirs)| {
            let names = ours.contents.as_mut()?.reconcile(theirs.contents.as_mut()?)?;
            Some(("suite", format!("{names} of {}", ours.name)))
        });
        let systems = self.shard.systems.iter_mut().flatten();
        let systems = systems.zip(other.shard.systems.iter_mut().flatten());
        let systems = systems.filter_map(|(ours, theirs)| {
            let names = ours.contents.reconcile(&mut theirs.contents)?;
            Some(("system", format!("{names} of {}", ours.name)))
        });
        // Every pair must be reconciled, also after the first that differs.
        suites.chain(systems).reduce(|first, _| first)
    }
}

/// Whether a workload or process that both certificates name ran a different image in each.
fn ran_other_images(ours: &Report, theirs: &Report) -> bool {
    let Some((ours, theirs)) = ours.certificate.as_ref().zip(theirs.certificate.as_ref()) else {
        return false;
    };
    let lacks = |all: &[Image], image: &Image| {
        let mut same = all.iter().filter(|it| it.of == image.of).peekable();
        same.peek().is_some() && same.all(|it| it != image)
    };
    ours.images.iter().any(|image| lacks(&theirs.images, image))
        && theirs.images.iter().any(|image| lacks(&ours.images, image))
}
