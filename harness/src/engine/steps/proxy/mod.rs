//! `hold`, `fail`, `kill`, `release` and `request`.

mod lint;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::{span, system};
use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::{Fault, Origin};
use crate::format::proxy_steps::{End, ProxyStep, Tally, Target, Trap, Victim};
use crate::format::requirements::Requirements;
use crate::format::system::RestartUntil;
use crate::matching::Shape;
use crate::proxy::{
    Action, Armed, Effect, Exchange, Filter, Message, Point, Record, Rule, RuleId, Scope, Selector,
    Session,
};
use crate::support::error::{InputError, Position, suggest};
use crate::support::sync::locked;

/// A case's hold on the proxy.
pub(crate) struct Traffic {
    pub session: Session,
    /// By `as` name; `each` gives several.
    rules: Mutex<HashMap<String, Vec<Named>>>,
    /// Those that end by themselves.
    brief: Mutex<Vec<Named>>,
}

#[derive(Clone)]
struct Named {
    id: RuleId,
    /// What it waits for, in words.
    target: String,
    /// For one that ends by itself: true once it has, and a killed process is back.
    over: Option<watch::Receiver<bool>>,
    /// How long it can be at work before it ends by itself.
    longest: Duration,
}

impl Named {
    /// Whether it has yet to end by itself.
    fn is_pending(&self) -> bool {
        self.over.as_ref().is_some_and(|over| !*over.borrow())
    }

    async fn end(self) -> Result<(), Fault> {
        let Some(mut over) = self.over else { return Ok(()) };
        let ended = over.wait_for(|over| *over).await;
        ended.map(drop).map_err(|_| Fault::inconclusive("the process did not come back"))
    }
}

impl Traffic {
    /// Starts the record of the system's traffic, if that passes through the proxy.
    pub async fn start(context: &Context, survey: &Requirements) -> Result<(), Fault> {
        if let Some(socket) = context.environment.system.as_ref().and_then(|system| system.proxy())
        {
            let namespace = (!context.case.settings.alone).then(|| context.namespace.clone());
            let detail = survey.uses_proxy || context.case.is_rust();
            let session = Session::open(socket, Scope { namespace, detail });
            _ = context.traffic.set(Self {
                session: session.await?,
                rules: Mutex::default(),
                brief: Mutex::default(),
            });
        }
        Ok(())
    }

    /// The time that a step gets on top of its own, since the system is not to blame for it.
    pub fn grace(&self) -> Duration {
        locked(&self.brief).iter().filter(|rule| rule.is_pending()).map(|rule| rule.longest).sum()
    }

    fn of(context: &Context) -> Result<&Self, Fault> {
        control::needs_system(&context.environment)?;
        let traffic = context.traffic.get();
        traffic.ok_or_else(|| Fault::inconclusive("the system has no process behind the proxy"))
    }

    /// Waits until each rule of that name has struck.
    async fn struck(&self, name: &str, frame: &Frame, at: &Position) -> Result<Vec<Named>, Fault> {
        let rules = locked(&self.rules).get(name).cloned();
        let rules = rules.ok_or_else(|| at.error(format_args!("no rule `{name}` has been set")))?;
        for rule in &rules {
            let struck = self.session.until(|record| {
                let armed = record.rule(rule.id);
                !armed.caught.is_empty() || armed.error.is_some()
            });
            timeout(frame.timeout, struck).await.unwrap_or(Ok(()))?;
            self.judge(rule, &format!(" within {}", span(frame.timeout))).await?;
        }
        Ok(rules)
    }

    /// Waits until the system rests, with no rule at work that will end by itself.
    async fn quiet(&self, window: Duration, frame: &Frame) -> Result<(), Fault> {
        // A process that has only just started is silent too.
        _ = timeout(
            frame.timeout,
            self.session.until(|record| record.used || !record.traffic.is_empty()),
        )
        .await;
        loop {
            // What has ended before this window needs no other.
            locked(&self.brief).retain(Named::is_pending);
            self.session.quiet(window, || 0).await?;
            let struck =
                |rule: &mut Named| self.session.read(|it| !it.rule(rule.id).caught.is_empty());
            let at_work: Vec<_> = locked(&self.brief).extract_if(.., struck).collect();
            if at_work.is_empty() {
                return Ok(());
            }
            futures::future::try_join_all(at_work.into_iter().map(Named::end)).await?;
        }
    }

    async fn judge(&self, rule: &Named, when: &str) -> Result<(), Fault> {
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

fn unused(record: &Record) -> Option<&'static str> {
    (!record.used).then_some("the system has never used the proxy that KUBECONFIG names")
}

pub(super) async fn run(
    context: &Arc<Context>,
    step: ProxyStep,
    keep: Option<&str>,
    frame: &mut Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let traffic = Traffic::of(context)?;
    // What the system has sent is not ordered against the history, so later checks start afresh.
    frame.floor = None;
    match step {
        ProxyStep::Arm(trap) => {
            let rule = arm(context, trap, frame, origin).await?;
            locked(&traffic.brief).extend(rule.over.is_some().then(|| rule.clone()));
            if let Some(name) = keep {
                locked(&traffic.rules).entry(name.to_owned()).or_default().push(rule);
            }
        }
        ProxyStep::Release { hold, code } => {
            for rule in traffic.struck(&hold, frame, &origin.at).await? {
                traffic.session.release(rule.id, lifting(code)).await?;
            }
        }
        ProxyStep::Caught(name) => {
            for rule in traffic.struck(&name, frame, &origin.at).await? {
                rule.end().await?;
            }
        }
        ProxyStep::Quiet(window) => traffic.quiet(window, frame).await?,
        ProxyStep::Request(tally) => return count(context, &tally, frame, &origin.at).await,
    }
    Ok(Value::Null)
}

/// Sets the rule, and a vigil that says at the end whether it ever struck.
async fn arm(
    context: &Arc<Context>,
    trap: Trap,
    frame: &Frame,
    origin: &Origin,
) -> Result<Named, Fault> {
    let Trap { target, skip, times, effect, end } = trap;
    if effect == Effect::Hold && target.at == Point::Events {
        must_be_alone(context, &origin.at, "a watch serves other cases too")?;
    }
    let selector = select(context, &target, frame, &origin.at).await?;
    let rule =
        Rule { selector, at: target.at, filter: filter(&target, frame), skip, times, effect };
    let (ended, over) = watch::channel(false);
    let named = Named {
        id: Traffic::of(context)?.session.arm(rule).await?,
        target: target.to_string(),
        over: end.is_some().then_some(over),
        longest: match &end {
            Some(End::Quiet(window, _)) => *window * Session::RESTLESS,
            _ => frame.timeout,
        },
    };

    let (owner, rule, mut frame, at) =
        (context.clone(), named.clone(), frame.clone(), origin.at.clone());
    let vigil = async move {
        let traffic = Traffic::of(&owner)?;
        if let Some(end) = end {
            let struck = traffic.session.until(|record| !record.rule(rule.id).caught.is_empty());
            if owner.ending.run_until_cancelled(struck).await.transpose()?.is_none() {
                // Whatever it catches from here on comes too late to be tried.
                traffic.judge(&rule, "").await?;
                return Err(Fault::vacuous("the steps ended first"));
            }
            let action = match end {
                End::Restart(victim) => {
                    let process = process(&owner, victim, &at)?;
                    system::restart(&owner, &process, RestartUntil::Proved, &mut frame).await?;
                    Action::Drop
                }
                End::Quiet(window, code) => {
                    traffic.session.quiet(window, || owner.timeline.begun()).await?;
                    lifting(code)
                }
            };
            traffic.session.release(rule.id, action).await?;
            ended.send_replace(true);
        }
        owner.ending.cancelled().await;
        traffic.judge(&rule, "").await
    };
    let origin = origin.clone();
    _ = context
        .vigils
        .send(vigil.map(move |kept| kept.map_err(|it| it.at_origin(&origin))).boxed());
    Ok(named)
}

fn lifting(code: Option<u16>) -> Action {
    code.map_or(Action::Pass, |code| Action::Refuse { code, retry_after: None })
}

fn process(context: &Context, victim: Victim, at: &Position) -> Result<String, Fault> {
    match (victim, context.system()?.processes()) {
        (Victim::Named(name), _) => Ok(name),
        (Victim::TheOnlyProcess, [only]) => Ok(only.clone()),
        (_, all) => Err(at.error(format_args!("give `process`: {}", all.join(" or "))).into()),
    }
}

async fn count(
    context: &Context,
    tally: &Tally,
    frame: &Frame,
    at: &Position,
) -> Result<Value, Fault> {
    let (session, target) = (&Traffic::of(context)?.session, &tally.target);
    let (selector, filter) = (select(context, target, frame, at).await?, filter(target, frame));
    let selected = |exchange: &Exchange| {
        selector.selects(&exchange.message.call)
            && exchange.message.event.is_some() == (target.at == Point::Events)
            && (target.at != Point::Reply || exchange.code.is_some())
            && tally.code.is_none_or(|code| exchange.code == Some(code))
    };
    // An exchange changes once, when it is answered, and CEL is too slow to ask at each arrival.
    let mut tested = HashMap::new();
    let mut scan = |record: &Record| {
        let (mut found, mut error) = (Vec::new(), None);
        for (place, exchange) in record.traffic.iter().enumerate().filter(|(_, it)| selected(it)) {
            match tested.entry((place, exchange.code)).or_insert_with(|| filter(&exchange.message))
            {
                Ok(true) => found.push(place),
                Ok(false) => {}
                Err(cause) => error = Some(format!("on {}: {cause}", exchange.message)),
            }
        }
        (found, error)
    };
    let enough = session.until(|record| scan(record).0.len() >= tally.count);
    timeout(frame.timeout, enough).await.unwrap_or(Ok(()))?;
    session.sync().await?;
    let forbids = tally.exact && tally.count == 0;
    if forbids {
        lint::review_namespace(context, &selector, at).await;
    }
    session.read(|record| {
        let (found, error) = scan(record);
        if forbids && found.is_empty() {
            context.remarks.add(at, lint::near_misses(target, &selector, &record.traffic, frame));
        }
        let (wanted, seen) = (tally.count, found.len());
        let doubt = error.or_else(|| unused(record).map(Into::into));
        let bound = if tally.exact { "exactly" } else { "at least" };
        if tally.exact && seen > wanted {
            Err(Fault::failed(format_args!("expected exactly {wanted} {tally}, but saw {seen}")))
        } else if let Some(doubt) = doubt.filter(|_| tally.exact || seen < wanted) {
            Err(Fault::inconclusive(doubt))
        } else if seen < wanted {
            let limit = span(frame.timeout);
            Err(Fault::failed(format_args!(
                "expected {bound} {wanted} {tally} within {limit}, but saw {seen}"
            )))
        } else {
            let kept = found.into_iter().map(|place| &record.traffic[place]).map(|it| {
                json!({"request": request(&it.message), "object": it.message.object, "code": it.code})
            });
            Ok(kept.collect())
        }
    })
}

/// Finds the resource in the cluster: a misspelt one would satisfy `count: 0`.
async fn select(
    context: &Context,
    target: &Target,
    frame: &Frame,
    at: &Position,
) -> Result<Selector, Fault> {
    let api = &context.environment.api;
    let is_meant = |resource: &&Arc<crate::api::Resource>| {
        resource.plural == target.resource
            && target.group.as_ref().is_none_or(|group| group == resource.group())
    };
    let mut known = api.resources_of("v1").await?;
    if !known.iter().any(|resource| is_meant(&resource)) {
        known = api.all_resources().await?;
    }
    let resource = match known.iter().filter(is_meant).collect::<Vec<_>>().as_slice() {
        [only] => *only,
        [] => {
            let name = &target.resource;
            let others = known.iter().map(|it| it.plural.as_str()).filter(|other| other != name);
            let group = target.group.iter().map(|group| format!(" in the group {group:?}"));
            let (group, hint) = (group.collect::<String>(), suggest(name, others));
            return Err(at
                .error(format_args!("the cluster has no resource `{name}`{group}{hint}"))
                .into());
        }
        several => {
            let groups: Vec<_> = several.iter().map(|resource| resource.group()).collect();
            return Err(at.error(format_args!("give `group`: {}", groups.join(" or "))).into());
        }
    };
    lint::check(context, target, resource, frame, at).await?;
    let namespace = if resource.namespaced {
        Some(target.namespace.as_ref().unwrap_or(&context.namespace)).filter(|it| *it != "*")
    } else {
        must_be_alone(context, at, &format!("{} belong to no namespace", resource.plural))?;
        None
    };
    Ok(Selector {
        verbs: target.verbs.clone(),
        group: resource.group().to_owned(),
        resource: target.resource.clone(),
        subresource: Some(target.subresource.clone().unwrap_or_default()).filter(|it| it != "*"),
        namespace: namespace.cloned(),
        name: target.name.clone(),
    })
}

fn must_be_alone(context: &Context, at: &Position, because: &str) -> Result<(), InputError> {
    match context.case.settings.alone {
        true => Ok(()),
        false => Err(at.error(format_args!("{because}, so this case must say `alone: true`"))),
    }
}

fn filter(target: &Target, frame: &Frame) -> Filter {
    let (test, scope) = (target.test.clone(), frame.scope.clone());
    let mentions = test.iter().flat_map(|it| it.usage(&scope, Shape::unknown()).mentions);
    let read: Vec<_> = mentions.map(|it| it.path).collect();
    Box::new(move |message| {
        let Some(test) = &test else { return Ok(true) };
        let mut scope = scope.with("request", &request(message));
        match message.hides_any(&read) {
            None => test.test(&scope.with("object", &message.object)),
            // With no object at all, a result can only come from the rest of the test.
            Some(reason) => {
                scope.declare("object");
                test.test(&scope).map_err(|_| reason.into())
            }
        }
    })
}

fn request(message: &Message) -> Value {
    let call = &message.call;
    json!({
        "verb": call.verb,
        "subresource": call.subresource,
        "namespace": call.namespace,
        "name": call.name,
        "event": message.event.as_deref().unwrap_or_default(),
    })
}
