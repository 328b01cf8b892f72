//! A case's connection to the proxy. Closing it lifts its rules and lets all that they hold go on.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use tokio::{
    net::UnixStream,
    sync::{mpsc, watch},
};
use tokio_util::task::AbortOnDropHandle;

use super::rule::{Armed, Catch};
use super::wire::{Command, Notice};
use super::{Action, Message, Rule, Scope, Verb, wire};
use crate::support::error::{Doing, Error};
use crate::support::timeouts::scaled;

/// A request of the system's and its outcome, or an event that it was sent.
#[derive(Clone)]
pub(crate) struct Exchange {
    pub(crate) message: Message,
    /// The HTTP status that the system got, once it has got one.
    pub(crate) code: Option<u16>,
    /// Whether the server made a new object, whatever the system was told.
    pub(crate) stored: bool,
    /// The server's message, if it has refused the request for a reason that a retry will not cure.
    pub(crate) refusal: Option<String>,
    pub(crate) began: SystemTime,
    /// When the request ended. It is `None` for an event, and for a request that is still under
    /// way.
    pub(crate) ended: Option<SystemTime>,
}

#[derive(Clone, Copy)]
pub(crate) struct RuleId(usize);

/// All that the proxy has reported to a session.
#[derive(Default)]
pub(crate) struct Record {
    /// The requests and events, in the order in which the proxy saw them.
    pub(crate) traffic: Vec<Exchange>,
    /// Whether the system had ever used the proxy, as of the last `sync`.
    pub(crate) used: bool,
    rules: Vec<Armed>,
    /// The index in `traffic` of each request that has not ended, by its id.
    open: HashMap<u64, usize>,
    /// Counts the system's requests, replies and events, except those about leases, which never
    /// stop.
    activity: u64,
    round: u64,
    stopped: bool,
}

impl Exchange {
    /// Whether it is a write other than housekeeping.
    pub(crate) fn is_write(&self) -> bool {
        self.message.call.verb.writes() && !self.message.is_housekeeping()
    }

    /// Describes the request together with the server's message, if it was refused.
    pub(crate) fn refused(&self) -> Option<String> {
        Some(format!("{self} {}", self.refusal.as_ref()?))
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "{}: {code}", self.message),
            None if self.message.event.is_some() => self.message.fmt(f),
            None => write!(f, "{}: no answer", self.message),
        }
    }
}

impl Record {
    pub(crate) fn rule(&self, id: RuleId) -> &Armed {
        &self.rules[id.0]
    }

    pub(crate) fn catches(&self) -> impl Iterator<Item = &Catch> {
        self.rules.iter().flat_map(|rule| &rule.caught)
    }

    /// Counts the rules that have caught something.
    pub(crate) fn rules_fired(&self) -> usize {
        self.rules.iter().filter(|rule| !rule.caught.is_empty()).count()
    }

    /// The system's writes, whatever became of them, without its housekeeping.
    pub(crate) fn writes(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.traffic.iter().filter(|it| it.is_write())
    }

    fn take(&mut self, notice: Notice) -> Option<Command> {
        match notice {
            Notice::Seen { id, message } => {
                if message.event.is_none() {
                    self.open.insert(id, self.traffic.len());
                }
                self.activity += u64::from(message.call.resource != "leases");
                let began = SystemTime::now();
                self.traffic.push(Exchange {
                    message,
                    code: None,
                    stored: false,
                    refusal: None,
                    began,
                    ended: None,
                });
            }
            Notice::Ended { id, code, created, refusal } => {
                let exchange = &mut self.traffic[self.open.remove(&id)?];
                (exchange.code, exchange.ended) = (code, Some(SystemTime::now()));
                exchange.refusal = refusal;
                if let Some(name) = created {
                    (exchange.stored, exchange.message.call.name) = (true, name);
                }
                self.activity += u64::from(exchange.message.call.resource != "leases");
            }
            Notice::Paused { ticket, breakpoint, message, code } => {
                let action = self.rules[breakpoint].decide(ticket, message, code)?;
                return Some(Command::Resume { ticket, action });
            }
            Notice::Synced { round, used } => {
                (self.round, self.used) = (self.round.max(round), used)
            }
        }
        None
    }
}

pub(crate) struct Session {
    outbox: mpsc::UnboundedSender<Command>,
    record: watch::Sender<Record>,
    rounds: AtomicU64,
    _connection: AbortOnDropHandle<()>,
}

impl Session {
    /// [`Self::quiet`] waits for at most this many windows.
    pub(crate) const RESTLESS: u32 = 10;
    /// The longest pause that [`Self::watches`] expects of a process that is starting.
    const START_PAUSE: Duration = Duration::from_secs(3);

    /// Connects to the proxy. Recording has begun when this returns.
    pub(crate) async fn open(socket: &Path, scope: Scope) -> Result<Self, Error> {
        let stream = UnixStream::connect(socket)
            .await
            .doing(format_args!("reach the API proxy at {}", socket.display()))?;
        let (outbox, queued) = mpsc::unbounded_channel();
        let record = watch::Sender::new(Record::default());
        let connection = tokio::spawn(follow(stream, queued, outbox.clone(), record.clone()));
        let _connection = AbortOnDropHandle::new(connection);
        let session = Self { outbox, record, rounds: AtomicU64::new(0), _connection };
        session.send(Command::Record(scope));
        session.sync().await?;
        Ok(session)
    }

    /// Sets a rule, which is in force when this returns.
    pub(crate) async fn arm(&self, rule: Rule) -> Result<RuleId, Error> {
        let mut breakpoint = 0;
        let (selector, at) = (rule.selector.clone(), rule.at);
        self.record.send_modify(|record| {
            breakpoint = record.rules.len();
            record.rules.push(Armed::new(rule));
        });
        self.send(Command::SetBreakpoint { breakpoint, selector, at });
        self.sync().await?;
        Ok(RuleId(breakpoint))
    }

    /// Ends a rule, and applies `action` to every message that it holds.
    pub(crate) async fn release(&self, rule: RuleId, action: Action) -> Result<(), Error> {
        self.record.send_modify(|record| {
            self.send(Command::ClearBreakpoint { breakpoint: rule.0 });
            for ticket in record.rules[rule.0].lift(action) {
                self.send(Command::Resume { ticket, action });
            }
        });
        self.sync().await
    }

    /// Ends every rule, and lets all that they hold go on.
    pub(crate) async fn release_all(&self) -> Result<(), Error> {
        for rule in 0..self.read(|record| record.rules.len()) {
            self.release(RuleId(rule), Action::Pass).await?;
        }
        Ok(())
    }

    /// Catches up with all that the proxy had seen when this was called.
    pub(crate) async fn sync(&self) -> Result<(), Error> {
        let round = self.rounds.fetch_add(1, Ordering::Relaxed) + 1;
        self.send(Command::Sync { round });
        self.until(|record| record.round >= round).await
    }

    pub(crate) async fn until(&self, mut done: impl FnMut(&Record) -> bool) -> Result<(), Error> {
        let mut changes = self.record.subscribe();
        match changes.wait_for(|record| record.stopped || done(record)).await {
            Ok(record) if !record.stopped => Ok(()),
            _ => Err(Error::Setup("the API proxy has stopped".into())),
        }
    }

    /// Returns when neither the system's traffic nor the counter `also` has changed for `window`.
    /// Some systems are never idle, so it also returns after [`Self::RESTLESS`] windows.
    pub(crate) async fn quiet(
        &self,
        window: Duration,
        also: impl Fn() -> usize,
    ) -> Result<(), Error> {
        let resting = async {
            loop {
                let before = (self.read(|record| record.activity), also());
                let moved = self.until(|record| record.activity != before.0);
                if let Ok(moved) = tokio::time::timeout(window, moved).await {
                    moved?;
                    continue;
                }
                self.sync().await?;
                if before == (self.read(|record| record.activity), also()) {
                    return Ok(());
                }
            }
        };
        tokio::time::timeout(window * Self::RESTLESS, resting).await.unwrap_or(Ok(()))
    }

    /// Waits for a process that has started at the place `start` of the traffic, until it watches
    /// all `expected` resources, or has begun to watch no further one for a while. It may pause for
    /// long before that, as client-go does when it throttles discovery. Returns those that it watches.
    pub(crate) async fn watches(
        &self,
        start: usize,
        expected: Option<&BTreeSet<String>>,
    ) -> Result<BTreeSet<String>, Error> {
        let watched = |record: &Record| {
            let messages = record.traffic[start..].iter().map(|it| &it.message);
            let watches = messages.filter(|it| it.call.verb == Verb::Watch && it.event.is_none());
            BTreeSet::from_iter(watches.map(|it| it.call.resource.clone()))
        };
        loop {
            let so_far = self.read(watched);
            if expected.is_some_and(|it| it.is_subset(&so_far)) {
                return Ok(so_far);
            }
            let more = self.until(|record| watched(record).len() > so_far.len());
            match tokio::time::timeout(scaled(Self::START_PAUSE), more).await {
                Ok(more) => more?,
                Err(_) => return Ok(so_far),
            }
        }
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Record) -> T) -> T {
        look(&self.record.borrow())
    }

    fn send(&self, command: Command) {
        // If the connection has ended, the next wait says so.
        let _ = self.outbox.send(command);
    }
}

async fn follow(
    stream: UnixStream,
    queued: mpsc::UnboundedReceiver<Command>,
    outbox: mpsc::UnboundedSender<Command>,
    record: watch::Sender<Record>,
) {
    let take = |notice| {
        record.send_modify(|record| {
            if let Some(answer) = record.take(notice) {
                _ = outbox.send(answer);
            }
        });
    };
    if let Err(error) = wire::exchange_lines(stream, queued, take).await {
        tracing::debug!("the connection to the API proxy broke: {error}");
    }
    record.send_modify(|record| record.stopped = true);
}
