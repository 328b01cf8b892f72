//! The report as one self-contained HTML page. Its script renders the embedded JSON, and never
//! treats any of it as markup.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Report;
use super::files::{EVIDENCE, objects_without_secrets};
use crate::api::Object;

/// How many objects of one case the page holds. The evidence has all.
const OBJECTS: usize = 200;

impl Report {
    pub(super) fn html(&self) -> std::io::Result<String> {
        // The page shows these by themselves, where they need no click.
        let mut conclusions = self.conclusions();
        conclusions.retain(|line| self.simulated_lines().all(|simulated| *line != simulated));
        Ok(format!(
            include_str!("page/page.html"),
            style = include_str!("page/page.css"),
            script = concat!(include_str!("page/case.js"), include_str!("page/page.js")),
            headline = self.headline(),
            data = embedded(self)?,
            conclusions = embedded(&conclusions)?,
            objects = embedded(&self.last_objects())?,
        ))
    }

    /// Returns the objects in each case's evidence, by the case's place in the report.
    fn last_objects(&self) -> BTreeMap<usize, LastObjects> {
        let cases = self.cases.iter().enumerate().filter_map(|(place, case)| {
            let (_, json) = case.evidence.iter().find(|(file, _)| *file == EVIDENCE[0])?;
            let mut shown = objects_without_secrets(json);
            // Events have a lane in the timeline.
            shown.retain(|object| object.kind() != "Event");
            let more = shown.drain(shown.len().min(OBJECTS)..).count();
            Some((place, LastObjects { shown, more }))
        });
        cases.collect()
    }
}

#[derive(Serialize)]
struct LastObjects {
    shown: Vec<Object>,
    more: usize,
}

/// In JSON a `<` can stand only inside a string, where its escape means the same.
fn embedded(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
