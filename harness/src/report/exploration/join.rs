//! Joins the results of two searches: those of two shards, or of a run and the one that resumes it.

use super::{Discovery, Exploration, PlanOutcome, PlanReport};
use crate::report::{CaseReport, Report, Verdict};

impl Discovery {
    pub fn id_of(case: &str, number: usize) -> String {
        format!("{case}/finding-{number}")
    }

    /// Returns the id of the case in which it was found.
    pub fn case(&self) -> &str {
        self.id.rsplit_once('/').map_or(&self.id, |(case, _)| case)
    }
}

impl Exploration {
    /// Notes what became of a plan, unless more is known of it already.
    pub fn add_plan(&mut self, plan: PlanReport) {
        match self.plans.iter_mut().find(|it| (&it.case, &it.plan) == (&plan.case, &plan.plan)) {
            Some(known) if plan.outcome < known.outcome => *known = plan,
            Some(_) => {}
            None => self.plans.push(plan),
        }
    }

    pub fn finding_with(&mut self, signature: &str) -> Option<&mut Discovery> {
        self.findings.iter_mut().find(|it| it.signature == signature && !signature.is_empty())
    }

    /// Adds a finding, and returns the id that it gets. If it is known, only its plans are added.
    pub fn add_finding(&mut self, finding: Discovery) -> Option<String> {
        if let Some(known) = self.finding_with(&finding.signature) {
            known.plans.extend(finding.plans);
            return None;
        }
        let id = Discovery::id_of(finding.case(), self.findings.len() + 1);
        self.findings.push(Discovery { id: id.clone(), ..finding });
        Some(id)
    }
}

impl Report {
    /// Whether it is of a search whose shards share the plans. Older ones shared the cases.
    pub(in crate::report) fn lists_plans(&self) -> bool {
        self.exploration.as_ref().is_some_and(|exploration| !exploration.subject.is_empty())
    }

    /// Takes in the search of another shard, with its `cases`. Every shard runs every case.
    pub(in crate::report) fn absorb_search(&mut self, other: Exploration, cases: Vec<CaseReport>) {
        let ours = self.exploration.get_or_insert_default();
        other.plans.into_iter().for_each(|plan| ours.add_plan(plan));
        ours.unconfirmed.extend(other.unconfirmed);
        ours.sum_up();
        for case in cases {
            let finding = other.findings.iter().find(|finding| finding.id == case.id);
            match (finding, self.cases.iter_mut().find(|it| it.id == case.id)) {
                (Some(finding), _) => {
                    let id = ours.add_finding(finding.clone());
                    self.cases.extend(id.map(|id| CaseReport { id, ..case }));
                }
                (None, Some(same)) if severity(&case) > severity(same) => *same = case,
                (None, Some(_)) => {}
                (None, None) => self.cases.push(case),
            }
        }
    }

    /// Notes that no further shard will come. A plan that only other shards have learnt is left.
    pub(in crate::report) fn close_search(&mut self) {
        let lists_plans = self.lists_plans();
        let Some(exploration) = self.exploration.as_mut().filter(|_| lists_plans) else { return };
        for plan in exploration.plans.iter_mut().filter(|it| it.outcome == PlanOutcome::OtherShard)
        {
            plan.outcome = PlanOutcome::Left;
        }
        exploration.sum_up();
    }

    /// Whether a case is the report of a finding, which is no row of such a search.
    pub(in crate::report) fn is_finding(&self, case: &CaseReport) -> bool {
        let mut findings = self.exploration.iter().flat_map(|it| &it.findings);
        self.lists_plans() && findings.any(|finding| finding.id == case.id)
    }
}

fn severity(case: &CaseReport) -> u8 {
    match case.verdict {
        Verdict::Passed => 0,
        Verdict::Skipped | Verdict::KnownFailure => 1,
        Verdict::Inconclusive => 2,
        Verdict::Failed => 3,
    }
}
