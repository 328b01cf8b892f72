//! Remarks on a check that has passed, but may not have shown what its author meant.

use std::sync::Arc;

use super::Judge;
use super::freshness::Freshness;
use crate::api::Object;
use crate::matching::{Claim, Difference, Path, near_miss};

impl Judge {
    /// Returns the remarks on an expectation that has passed on these objects.
    pub fn doubts(&self, matched: &[Arc<Object>]) -> Vec<String> {
        let unwritten =
            matched.iter().find(|it| matches!(self.freshness(it), Freshness::Unwritten));
        let unexplained = &self.setting.leftovers.unexplained;
        let left = matched.iter().find(|it| {
            unexplained.get(it.uid()).is_some_and(|version| version == it.resource_version())
        });
        let rewritten = matched.iter().find_map(|object| {
            let changed = self.rewrites.get(object.uid())?.iter().find(|it| it.loses_value())?;
            Some(format!("the server did not store `{}` of {object} as it was sent", changed.path))
        });
        let lagging = matched.iter().find_map(|object| {
            let field = self.lagging_field(object)?;
            Some(format!(
                "this passed on {object} while `status.{field}` was behind its generation"
            ))
        });
        let doubts = [
            lagging,
            unwritten.map(|it| format!("this passed on {it} before a controller had written its status")),
            left.map(|it| format!("this passed on {it}, which appeared while earlier rows ran and has not changed in this one")),
            rewritten,
            (matched.is_empty() && !self.mentions.is_empty())
                .then(|| format!("this passed while there was no {}", self.pattern.selector)),
        ];
        doubts.into_iter().flatten().collect()
    }

    /// Whether a typo in the check could make it pass, so that [`Self::review`] is worth its cost.
    pub fn needs_review(&self) -> bool {
        !self.is_positive()
            || self.pattern.test.is_some()
            || self.mentions.iter().any(|it| it.claim == Claim::Presence)
    }

    /// Returns the remarks on a check that has passed, given every revision of its kind that the
    /// case has seen.
    pub fn review(&self, revisions: &[Arc<Object>]) -> Vec<String> {
        let (pattern, kind) = (&self.pattern, &self.pattern.selector.source.kind);
        let seen: Vec<&Object> =
            revisions.iter().map(|it| &**it).filter(|it| self.sees(it)).collect();
        let values: Vec<_> = seen.iter().map(|object| &object.0).collect();
        let selector = if self.is_positive() { Vec::new() } else { pattern.selector_mentions() };
        let is_secret = seen.first().is_some_and(|it| it.is_secret());
        let mut remarks = Vec::new();
        for mention in selector.iter().chain(&self.mentions) {
            remarks.extend(near_miss(mention, &values).map(|miss| {
                match is_secret && mention.path.is_within(&Path::of_fields(&["data"])) {
                    true => format!("a Secret nearly had the `{}` that this looks for; mind that `data` is in base64", mention.path),
                    false => format!("in a {kind}, {miss}"),
                }
            }));
        }
        if let Some(test) =
            pattern.test.as_ref().filter(|it| !it.uses("object") && !it.uses("objects"))
        {
            remarks.push(format!("`{}` uses neither `object` nor `objects`", test.source().trim()));
        }
        let selected: Vec<_> = seen.iter().filter(|it| pattern.selector.selects(it)).collect();
        if self.is_positive() || self.mentions.is_empty() {
            return remarks;
        }
        if selected.is_empty() && remarks.is_empty() {
            remarks.push(format!("there never was a {}, so no field was tested", pattern.selector));
        }
        let found: Vec<_> =
            selected.iter().map(|object| (object, self.differences(&object.0))).collect();
        if found.iter().all(|(_, differences)| !differences.is_empty()) {
            let partial = found.iter().find(|(_, it)| it.iter().all(Difference::is_partial_list));
            remarks.extend(partial.map(|(object, differences)| {
                format!("{object} has these elements in `{}`, but such a list only matches whole; use `where` with `in` or `exists`", differences[0].path)
            }));
        }
        remarks
    }
}
