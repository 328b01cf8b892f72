//! The status of each webhook, and the proof that all of them add up to.

use std::fmt;
use std::sync::Mutex;

use super::failure_cause::FailureCause;
use super::inventory::Hook;
use crate::support::sync::locked;

/// Why we believe that a webhook answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Evidence {
    Denied,
    Counted,
    Recovered,
    Converted,
    Copied,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum HookStatus {
    Proved(Evidence),
    Excused(String),
    /// No request to this server can call the webhook.
    PassedOver(String),
    /// The webhook is called, and does not answer.
    Failing(FailureCause, String),
    /// The outage of another webhook stops its probes.
    Blocked(String),
    Unproved(String),
    Untried,
}

impl HookStatus {
    pub(super) fn is_settled(&self) -> bool {
        matches!(self, Self::Proved(_) | Self::Excused(_) | Self::PassedOver(_))
    }

    pub(super) fn is_outage(&self) -> bool {
        matches!(self, Self::Failing(..) | Self::Blocked(_))
    }
}

impl fmt::Display for HookStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proved(evidence) => write!(
                f,
                "ready: {}",
                match evidence {
                    Evidence::Denied => "it denied a probe",
                    Evidence::Counted => "the API server counted its answer",
                    Evidence::Recovered => "a probe that had failed at it passed",
                    Evidence::Converted => "it converted a probe",
                    Evidence::Copied => "it answered through a copy of its configuration",
                }
            ),
            Self::Excused(why) => write!(f, "excused: {why}"),
            Self::PassedOver(why) => write!(f, "passed over: {why}"),
            Self::Failing(cause, detail) => write!(f, "{cause}: {detail}"),
            Self::Blocked(why) => write!(f, "not reached: {why}"),
            Self::Unproved(why) => write!(f, "unproved: {why}"),
            Self::Untried => {
                f.write_str("unproved: time ran out before the API server said anything of it")
            }
        }
    }
}

/// The latest status of each webhook, so that there is something to report whenever time runs out.
#[derive(Default)]
pub(super) struct StatusTable(Mutex<Vec<(Hook, HookStatus)>>);

impl StatusTable {
    /// Replaces the tracked webhooks with these, each with its excuse if it has one, and returns
    /// those that need probing. A proof holds only for as long as its webhook is unchanged.
    pub(super) fn track(&self, hooks: impl Iterator<Item = (Hook, Option<String>)>) -> Vec<Hook> {
        let mut all = locked(&self.0);
        let renew = |(hook, excuse): (Hook, Option<String>)| {
            let status = match (excuse, all.iter().find(|(known, _)| *known == hook)) {
                (Some(why), _) => HookStatus::Excused(why),
                (_, Some((_, HookStatus::PassedOver(_))) | None) => HookStatus::Untried,
                (_, Some((_, status))) => status.clone(),
            };
            (hook, status)
        };
        *all = hooks.map(renew).collect();
        all.iter().filter(|(_, status)| !status.is_settled()).map(|(h, _)| h.clone()).collect()
    }

    /// Records the webhook's new status. Returns whether that status needs no more probing.
    pub(super) fn update(&self, hook: &Hook, new: &HookStatus) -> bool {
        let mut all = locked(&self.0);
        if let Some((_, old)) = all.iter_mut().find(|(known, _)| known == hook)
            && old != new
            // When several validating webhooks are down, the server names any one of them. An error
            // about another therefore does not replace this webhook's own failure.
            && !matches!((&old, new), (HookStatus::Failing(cause, _), HookStatus::Blocked(_)) if *cause != FailureCause::Hang)
        {
            tracing::debug!("{hook}: {new}");
            *old = new.clone();
        }
        new.is_settled()
    }

    pub(super) fn was_tried(&self, hook: &Hook) -> bool {
        locked(&self.0)
            .iter()
            .any(|(known, status)| known == hook && *status != HookStatus::Untried)
    }

    /// Whether all have been tried, none is down, and each that is unproved shares the backend of
    /// one that answered.
    pub(super) fn each_backend_answered(&self) -> bool {
        let all = locked(&self.0);
        let answered = |backend: String| {
            all.iter()
                .any(|(hook, it)| matches!(it, HookStatus::Proved(_)) && hook.backend() == backend)
        };
        !all.is_empty()
            && all.iter().all(|(hook, status)| match status {
                HookStatus::Unproved(_) => answered(hook.backend()),
                other => other.is_settled(),
            })
    }

    pub(super) fn all(&self) -> Vec<(Hook, HookStatus)> {
        locked(&self.0).clone()
    }
}

/// Webhooks that are all proved, excused or passed over. It displays as a line for each.
#[derive(Debug, Default)]
pub struct Proof {
    pub(super) statuses: Vec<(Hook, HookStatus)>,
    /// Scratch objects that could not be removed, each with the cause.
    pub(super) leftovers: Vec<String>,
}

impl Proof {
    /// Whether every scratch object could be deleted.
    pub fn is_clean(&self) -> bool {
        self.leftovers.is_empty()
    }

    /// A line for each webhook that was excused or passed over, and for what was left behind.
    pub(super) fn exceptions(&self) -> impl Iterator<Item = String> {
        let others = self
            .statuses
            .iter()
            .filter(|(_, s)| matches!(s, HookStatus::Excused(_) | HookStatus::PassedOver(_)));
        let left = self.leftovers.iter().map(|left| format!("left behind: {left}"));
        others.map(|(hook, status)| format!("{hook}: {status}")).chain(left)
    }

    /// Counts the webhooks by status, as in "16 webhooks ready, 2 passed over".
    pub(super) fn summary(&self) -> String {
        let count =
            |test: fn(&HookStatus) -> bool| self.statuses.iter().filter(|(_, s)| test(s)).count();
        let ready = count(|status| matches!(status, HookStatus::Proved(_)));
        let mut text = format!("{ready} webhook{} ready", if ready == 1 { "" } else { "s" });
        for (count, what) in [
            (count(|status| matches!(status, HookStatus::PassedOver(_))), "passed over"),
            (count(|status| matches!(status, HookStatus::Excused(_))), "excused"),
            (count(|status| !status.is_settled()), "unproved"),
        ] {
            if count > 0 {
                text += &format!(", {count} {what}");
            }
        }
        text
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (hook, status) in &self.statuses {
            if matches!(status, HookStatus::Proved(_)) {
                writeln!(f, "{hook}: {status}")?;
            }
        }
        self.exceptions().try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "{}", self.summary())
    }
}
