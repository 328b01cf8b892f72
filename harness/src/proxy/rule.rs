//! Rules, which say what a case wants done with the messages that a breakpoint pauses.

use std::{fmt, time::SystemTime};

use super::{Action, Message, Point, Selector};

/// A further test of a selected message. An error is in words for the user.
pub(crate) type Filter = Box<dyn Fn(&Message) -> Result<bool, String> + Send + Sync>;

pub(crate) struct Rule {
    pub(crate) selector: Selector,
    pub(crate) at: Point,
    pub(crate) filter: Filter,
    /// How many matches pass before the first is caught.
    pub(crate) skip: usize,
    /// How many matches are caught. `None` catches all of them.
    pub(crate) times: Option<usize>,
    pub(crate) effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Holds the message until it is released.
    Hold,
    /// Answers with an error. At a reply, this applies only if the server did what was asked.
    Refuse { code: u16, retry_after: Option<u32> },
    /// Answers a list with the objects as they were at this revision.
    ListAt(u64),
}

/// A rule that has been set, and what it has caught.
pub(crate) struct Armed {
    rule: Rule,
    matched: usize,
    lifted: bool,
    pub(crate) caught: Vec<Catch>,
    /// The first error of the filter. That message was let through, though the rule may have been
    /// meant for it.
    pub(crate) error: Option<String>,
}

/// A message that a rule has held or failed.
pub(crate) struct Catch {
    pub(crate) message: Message,
    pub(crate) since: SystemTime,
    /// When it was let go, and how. `None` while it is held.
    pub(crate) end: Option<(SystemTime, Action)>,
    at: Point,
    effect: Effect,
    ticket: u64,
}

impl fmt::Display for Catch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.message)?;
        if self.at == Point::Reply {
            f.write_str("answered by the server, then ")?;
        }
        if self.effect == Effect::Hold {
            f.write_str("held, ")?;
        }
        match self.end {
            None => f.write_str("and never released"),
            Some((_, Action::Pass)) => f.write_str("and released"),
            Some((_, Action::Refuse { code, .. })) => write!(f, "failed with {code}"),
            Some((_, Action::Drop)) => f.write_str("and dropped as the process was killed"),
            Some((_, Action::ListAt(revision))) => write!(f, "answered as of revision {revision}"),
        }
    }
}

impl Armed {
    pub(super) fn new(rule: Rule) -> Self {
        Self { rule, matched: 0, lifted: false, caught: Vec::new(), error: None }
    }

    /// Decides what happens to a paused message. `None` keeps it paused.
    pub(super) fn decide(
        &mut self,
        ticket: u64,
        message: Message,
        code: Option<u16>,
    ) -> Option<Action> {
        let not_applied = self.rule.effect != Effect::Hold && code.is_some_and(|code| code >= 300);
        if self.spent() || not_applied || !self.matches(&message) {
            return Some(Action::Pass);
        }
        self.matched += 1;
        if self.matched <= self.rule.skip {
            return Some(Action::Pass);
        }
        let Rule { at, effect, .. } = self.rule;
        let action = match effect {
            Effect::Hold => None,
            Effect::ListAt(revision) => Some(Action::ListAt(revision)),
            Effect::Refuse { code, retry_after } => Some(Action::Refuse { code, retry_after }),
        };
        let since = SystemTime::now();
        let end = action.map(|action| (since, action));
        self.caught.push(Catch { message, since, end, at, effect, ticket });
        action
    }

    /// Ends the rule, and notes `action` for each message that it holds. Returns their tickets.
    pub(super) fn lift(&mut self, action: Action) -> Vec<u64> {
        self.lifted = true;
        let held = self.caught.iter_mut().filter(|catch| catch.end.is_none());
        held.map(|catch| {
            catch.end = Some((SystemTime::now(), action));
            catch.ticket
        })
        .collect()
    }

    fn spent(&self) -> bool {
        self.lifted || self.rule.times.is_some_and(|times| self.caught.len() >= times)
    }

    fn matches(&mut self, message: &Message) -> bool {
        (self.rule.filter)(message).unwrap_or_else(|error| {
            self.error.get_or_insert(format!("on {message}: {error}"));
            false
        })
    }
}
