//! Where each webhook stands, and the verdict on all of them.

use std::fmt;
use std::sync::Mutex;

use super::failure_cause::FailureCause;
use super::inventory::Hook;
use super::lock;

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
pub(super) enum Standing {
    Proved(Evidence),
    Excused(String),
    /// No request to this server can call it.
    PassedOver(String),
    /// It is called, and does not answer.
    Failing(FailureCause, String),
    /// The outage of another webhook stops its probes.
    Blocked(String),
    Unproved(String),
    Untried,
}

impl Standing {
    pub(super) fn is_settled(&self) -> bool {
        matches!(self, Self::Proved(_) | Self::Excused(_) | Self::PassedOver(_))
    }

    pub(super) fn is_outage(&self) -> bool {
        matches!(self, Self::Failing(..) | Self::Blocked(_))
    }
}

impl fmt::Display for Standing {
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

/// The latest word on each webhook, for whenever time runs out.
#[derive(Default)]
pub(super) struct Standings(Mutex<Vec<(Hook, Standing)>>);

impl Standings {
    /// Turns to these webhooks, and gives those that need probing. A proof stands only for as
    /// long as its webhook is unchanged.
    pub(super) fn track(&self, hooks: impl Iterator<Item = (Hook, Option<String>)>) -> Vec<Hook> {
        let mut all = lock(&self.0);
        let renew = |(hook, excuse): (Hook, Option<String>)| {
            let standing = match (excuse, all.iter().find(|(known, _)| *known == hook)) {
                (Some(why), _) => Standing::Excused(why),
                (_, Some((_, Standing::PassedOver(_))) | None) => Standing::Untried,
                (_, Some((_, standing))) => standing.clone(),
            };
            (hook, standing)
        };
        *all = hooks.map(renew).collect();
        all.iter().filter(|(_, standing)| !standing.is_settled()).map(|(h, _)| h.clone()).collect()
    }

    /// Returns whether that settles it.
    pub(super) fn note(&self, hook: &Hook, new: &Standing) -> bool {
        let mut all = lock(&self.0);
        if let Some((_, old)) = all.iter_mut().find(|(known, _)| known == hook)
            && old != new
            // Of validating webhooks that are down together, the server names any one.
            && !matches!((&old, new), (Standing::Failing(cause, _), Standing::Blocked(_)) if *cause != FailureCause::Hang)
        {
            tracing::debug!("{hook}: {new}");
            *old = new.clone();
        }
        new.is_settled()
    }

    /// Whether all have been tried, none is down, and each that is unproved shares the backend of
    /// one that answered.
    pub(super) fn each_backend_answered(&self) -> bool {
        let all = lock(&self.0);
        let answered = |backend: String| {
            all.iter()
                .any(|(hook, it)| matches!(it, Standing::Proved(_)) && hook.backend() == backend)
        };
        !all.is_empty()
            && all.iter().all(|(hook, standing)| match standing {
                Standing::Unproved(_) => answered(hook.backend()),
                other => other.is_settled(),
            })
    }

    pub(super) fn all(&self) -> Vec<(Hook, Standing)> {
        lock(&self.0).clone()
    }
}

/// Webhooks that are all proved, excused or passed over. It displays as a line for each.
#[derive(Debug, Default)]
pub struct Proof {
    pub(super) standings: Vec<(Hook, Standing)>,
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
            .standings
            .iter()
            .filter(|(_, s)| matches!(s, Standing::Excused(_) | Standing::PassedOver(_)));
        let left = self.leftovers.iter().map(|left| format!("left behind: {left}"));
        others.map(|(hook, standing)| format!("{hook}: {standing}")).chain(left)
    }

    /// As in "16 webhooks ready, 2 passed over".
    pub(super) fn summary(&self) -> String {
        let count =
            |test: fn(&Standing) -> bool| self.standings.iter().filter(|(_, s)| test(s)).count();
        let ready = count(|standing| matches!(standing, Standing::Proved(_)));
        let mut text = format!("{ready} webhook{} ready", if ready == 1 { "" } else { "s" });
        for (count, what) in [
            (count(|standing| matches!(standing, Standing::PassedOver(_))), "passed over"),
            (count(|standing| matches!(standing, Standing::Excused(_))), "excused"),
            (count(|standing| !standing.is_settled()), "unproved"),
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
        for (hook, standing) in &self.standings {
            if matches!(standing, Standing::Proved(_)) {
                writeln!(f, "{hook}: {standing}")?;
            }
        }
        self.exceptions().try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "{}", self.summary())
    }
}
