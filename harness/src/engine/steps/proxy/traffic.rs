//! A case's connection to the proxy, and the rules that it has set there.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::Fault;
use crate::engine::steps::span;
use crate::format::requirements::Requirements;
use crate::proxy::{Armed, Record, RuleId, Scope, Session};
use crate::support::error::Position;
use crate::support::sync::locked;

/// A case's connection to the proxy.
pub(crate) struct Traffic {
    pub session: Session,
    /// The rules by their `as` names. A step with `each` sets several under one name.
    rules: Mutex<HashMap<String, Vec<SetRule>>>,
    /// The rules that end by themselves.
    self_ending: Mutex<Vec<SetRule>>,
    /// How many messages had been recorded at each step that has an `as` name. This is kept only
    /// for a case that can ask.
    places: Option<Mutex<HashMap<String, usize>>>,
}

/// A rule that the case has set in the proxy.
#[derive(Clone)]
pub(super) struct SetRule {
    pub id: RuleId,
    /// Describes the messages that it waits for.
    pub target: String,
    /// If it ends by itself, this turns true once it has ended and a killed process is back.
    pub over: Option<watch::Receiver<bool>>,
    /// How long it can be at work before it ends by itself.
    pub longest: Duration,
}

impl SetRule {
    /// Whether it has yet to end by itself.
    fn is_pending(&self) -> bool {
        self.over.as_ref().is_some_and(|over| !*over.borrow())
    }

    /// Waits until the rule has ended by itself, if it is one that does.
    pub async fn end(self) -> Result<(), Fault> {
        let Some(mut over) = self.over else { return Ok(()) };
        let ended = over.wait_for(|over| *over).await;
        ended.map(drop).map_err(|_| Fault::inconclusive("the process did not come back"))
    }
}

impl Traffic {
    /// Starts the record of the system's traffic, if that passes through the proxy.
    pub async fn start(context: &Context, requirements: &Requirements) -> Result<(), Fault> {
        if let Some(socket) = context.environment.system.as_ref().and_then(|system| system.proxy())
        {
            let namespace = (!context.row.settings.alone).then(|| context.namespace.clone());
            let detail = requirements.uses_proxy || context.row.is_rust();
            let session = Session::open(socket, Scope { namespace, detail });
            _ = context.traffic.set(Self {
                session: session.await?,
                rules: Mutex::default(),
                self_ending: Mutex::default(),
                places: detail.then(Mutex::default),
            });
        }
        Ok(())
    }

    /// Returns the time that pending rules can still delay the system. A step gets it on top of its
    /// own timeout, since the system is not to blame for it.
    pub fn grace(&self) -> Duration {
        locked(&self.self_ending)
            .iter()
            .filter(|rule| rule.is_pending())
            .map(|rule| rule.longest)
            .sum()
    }

    pub(super) fn of(context: &Context) -> Result<&Self, Fault> {
        control::needs_system(&context.environment)?;
        let traffic = context.traffic.get();
        traffic.ok_or_else(|| Fault::inconclusive("the system has no process behind the proxy"))
    }

    /// Notes that `since: NAME` means from now on.
    pub async fn mark(context: &Context, name: &str) -> Result<(), Fault> {
        if let Some(Self { session, places: Some(places), .. }) = context.traffic.get() {
            session.sync().await?;
            locked(places).insert(name.to_owned(), session.read(|record| record.traffic.len()));
        }
        Ok(())
    }

    /// Returns the place in the record that was marked with this name.
    pub(super) fn place_of(&self, name: &str, at: &Position) -> Result<usize, Fault> {
        let place = self.places.as_ref().and_then(|places| locked(places).get(name).copied());
        Ok(place.ok_or_else(|| at.error(format_args!("the step `{name}` has not run")))?)
    }

    /// Lifts every rule of the case, and lets all that they hold go on.
    pub async fn lift_all(&self) -> Result<(), Fault> {
        Ok(self.session.release_all().await?)
    }

    /// Remembers a rule that was just set, under the `as` name of its step.
    pub(super) fn remember(&self, rule: SetRule, name: Option<&str>) {
        locked(&self.self_ending).extend(rule.over.is_some().then(|| rule.clone()));
        if let Some(name) = name {
            locked(&self.rules).entry(name.to_owned()).or_default().push(rule);
        }
    }

    /// Waits until each rule of that name has caught a message.
    pub(super) async fn until_caught(
        &self,
        name: &str,
        frame: &Frame,
        at: &Position,
    ) -> Result<Vec<SetRule>, Fault> {
        let rules = locked(&self.rules).get(name).cloned();
        let rules = rules.ok_or_else(|| at.error(format_args!("no rule `{name}` has been set")))?;
        for rule in &rules {
            let caught = self.session.until(|record| {
                let armed = record.rule(rule.id);
                !armed.caught.is_empty() || armed.error.is_some()
            });
            timeout(frame.timeout, caught).await.unwrap_or(Ok(()))?;
            self.judge(rule, &format!(" within {}", span(frame.timeout))).await?;
        }
        Ok(rules)
    }

    /// Waits until the system rests, with no rule at work that will end by itself.
    pub(super) async fn quiet(&self, window: Duration, frame: &Frame) -> Result<(), Fault> {
        // A process that has only just started is silent too.
        _ = timeout(
            frame.timeout,
            self.session.until(|record| record.used || !record.traffic.is_empty()),
        )
        .await;
        loop {
            // A rule that ended before this window began does not call for another window.
            locked(&self.self_ending).retain(SetRule::is_pending);
            self.session.quiet(window, || 0).await?;
            let caught =
                |rule: &mut SetRule| self.session.read(|it| !it.rule(rule.id).caught.is_empty());
            let at_work: Vec<_> = locked(&self.self_ending).extract_if(.., caught).collect();
            if at_work.is_empty() {
                return Ok(());
            }
            futures::future::try_join_all(at_work.into_iter().map(SetRule::end)).await?;
        }
    }

    /// Gives a fault if the rule has caught nothing, or if its test gave an error.
    pub(super) async fn judge(&self, rule: &SetRule, when: &str) -> Result<(), Fault> {
        self.session.sync().await?;
        self.session.read(|record| match record.rule(rule.id) {
            Armed { error: Some(error), .. } => Err(Fault::inconclusive(error)),
            armed if armed.caught.is_empty() => Err(Fault::vacuous(format_args!(
                "the rule caught nothing{when}: {}",
                unused(record).map_or_else(|| format!("there was no {}", rule.target), Into::into)
            ))),
            _ => Ok(()),
        })
    }
}

/// Explains an empty record, if the cause is that the system bypasses the proxy.
pub(super) fn unused(record: &Record) -> Option<&'static str> {
    (!record.used).then_some("the system has never used the proxy that KUBECONFIG names")
}
