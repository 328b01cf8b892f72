//! The files that a certificate or a shard was run from, as its report states them.

use crate::plan::{Inventory, Plan, Sources};
use crate::report::{Report, SystemReport};

/// What the files held when the run began. It is empty for a plain run.
#[derive(Default)]
pub(super) struct Files {
    suites: Vec<Inventory>,
    systems: Vec<(String, Inventory)>,
}

impl Files {
    pub fn of(plan: &Plan, is_wanted: bool) -> Self {
        if !is_wanted && plan.shard.is_none() {
            return Self::default();
        }
        let systems = plan.sharded_systems.iter();
        Self {
            suites: plan.sources.iter().map(Sources::take).collect(),
            systems: systems.map(|(name, sources)| (name.clone(), sources.take())).collect(),
        }
    }

    /// Writes the files into the report. It must be called after the run, so that files which the
    /// run wrote are left out.
    pub fn state(&self, report: &mut Report) {
        for (suite, inventory) in report.suites.iter_mut().zip(&self.suites) {
            suite.contents = Some(inventory.after_run());
            suite.sum_up();
        }
        if let Some(shard) = &mut report.shard {
            let systems = self.systems.iter().map(|(name, inventory)| SystemReport {
                name: name.clone(),
                contents: inventory.after_run(),
            });
            shard.systems = Some(systems.collect());
        }
    }
}
