//! What a case wants done to the messages that a trap pauses.

use super::{Action, Message, Point, Selector};

/// A further test of a selected message. An error is in words for the user.
pub(crate) type Filter = Box<dyn Fn(&Message) -> Result<bool, String> + Send + Sync>;

pub(crate) struct Rule {
    pub(crate) selector: Selector,
    pub(crate) at: Point,
    pub(crate) filter: Filter,
    /// How many matches pass before the first is caught.
    pub(crate) skip: usize,
    /// How many are caught; `None` for all.
    pub(crate) times: Option<usize>,
    pub(crate) effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Until it is released.
    Hold,
    /// At a reply, only if the server did what was asked.
    Refuse { code: u16, retry_after: Option<u32> },
}

/// A rule and what has come of it.
pub(crate) struct Armed {
    rule: Rule,
    matched: usize,
    lifted: bool,
    held: Vec<u64>,
    pub(crate) caught: Vec<Message>,
    /// The first that the filter gave. That message passed, though it may have been meant.
    pub(crate) error: Option<String>,
}

impl Armed {
    pub(super) fn new(rule: Rule) -> Self {
        Self { rule, matched: 0, lifted: false, held: Vec::new(), caught: Vec::new(), error: None }
    }

    /// `None` keeps the message paused.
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
        self.caught.push(message);
        match self.rule.effect {
            Effect::Hold => {
                self.held.push(ticket);
                None
            }
            Effect::Refuse { code, retry_after } => Some(Action::Refuse { code, retry_after }),
        }
    }

    /// Returns the tickets of what it held.
    pub(super) fn lift(&mut self) -> Vec<u64> {
        self.lifted = true;
        std::mem::take(&mut self.held)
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
