//! The proxy's side of the open sessions: their breakpoints, and which traffic they record.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use serde_json::Value;
use tokio::{
    net::UnixStream,
    sync::{mpsc, oneshot},
};

use super::wire::{Command, Notice};
use super::{Action, Message, Point, Scope, Selector, wire};

#[derive(Default)]
pub(super) struct Sessions {
    peers: Mutex<BTreeMap<u64, Peer>>,
    ids: AtomicU64,
    /// Whether the system has ever sent a request this way.
    used: AtomicBool,
}

/// One connected session. Dropping it resumes every message that it has paused.
struct Peer {
    outbox: mpsc::UnboundedSender<Notice>,
    scope: Option<Scope>,
    breakpoints: BTreeMap<usize, (Selector, Point)>,
    paused: HashMap<u64, oneshot::Sender<Action>>,
}

impl Peer {
    fn notify(&self, notice: Notice) {
        // If the session has gone, `serve_session` is about to remove it.
        let _ = self.outbox.send(notice);
    }

    fn records(&self, message: &Message) -> Option<&Scope> {
        self.scope.as_ref().filter(|scope| {
            (scope.detail || message.event.is_none())
                && scope.namespace.as_ref().is_none_or(|own| *own == message.call.namespace)
        })
    }
}

impl Sessions {
    /// Serves one session until its connection ends, however that comes about.
    pub(super) async fn serve_session(self: Arc<Self>, stream: UnixStream) {
        let id = self.next_id();
        let (outbox, queued) = mpsc::unbounded_channel();
        let peer =
            Peer { outbox, scope: None, breakpoints: BTreeMap::new(), paused: HashMap::new() };
        self.peers().insert(id, peer);
        if let Err(error) =
            wire::exchange_lines(stream, queued, |command| self.handle_command(id, command)).await
        {
            tracing::debug!("a case left the API proxy: {error}");
        }
        self.peers().remove(&id);
    }

    fn handle_command(&self, id: u64, command: Command) {
        let mut peers = self.peers();
        let Some(peer) = peers.get_mut(&id) else { return };
        match command {
            Command::Record(scope) => peer.scope = Some(scope),
            Command::SetBreakpoint { breakpoint, selector, at } => {
                drop(peer.breakpoints.insert(breakpoint, (selector, at)))
            }
            Command::ClearBreakpoint { breakpoint } => drop(peer.breakpoints.remove(&breakpoint)),
            Command::Resume { ticket, action } => {
                if let Some(waiting) = peer.paused.remove(&ticket) {
                    // The system may have given up meanwhile.
                    let _ = waiting.send(action);
                }
            }
            Command::Sync { round } => {
                peer.notify(Notice::Synced { round, used: self.used.load(Ordering::Relaxed) });
            }
        }
    }

    pub(super) fn mark_used(&self) {
        self.used.store(true, Ordering::Relaxed);
    }

    /// Whether reading a watch's events would be of use to anyone.
    pub(super) fn wants_events(&self) -> bool {
        self.peers().values().any(|peer| {
            peer.scope.as_ref().is_some_and(|scope| scope.detail)
                || peer.breakpoints.values().any(|(_, at)| *at == Point::Events)
        })
    }

    /// Reports a message to the sessions that record it, and returns the id that it gets.
    pub(super) fn seen(&self, message: &Message) -> u64 {
        let id = self.next_id();
        for peer in self.peers().values() {
            if let Some(scope) = peer.records(message) {
                let object = if scope.detail { message.object.clone() } else { Value::Null };
                let (call, event) = (message.call.clone(), message.event.clone());
                let (cut, sender) = (message.cut, message.sender.clone());
                let may_be_stale = message.may_be_stale;
                let message = Message { call, event, object, cut, sender, may_be_stale };
                peer.notify(Notice::Seen { id, message });
            }
        }
        id
    }

    pub(super) fn ended(
        &self,
        id: u64,
        message: &Message,
        code: Option<u16>,
        created: Option<&str>,
        refusal: Option<&str>,
    ) {
        for peer in self.peers().values().filter(|peer| peer.records(message).is_some()) {
            let (created, refusal) = (created.map(Into::into), refusal.map(Into::into));
            peer.notify(Notice::Ended { id, code, created, refusal });
        }
    }

    /// Pauses at each breakpoint that selects the message, the oldest first, until one does not let
    /// it pass.
    pub(super) async fn intercept(
        &self,
        message: &Message,
        at: Point,
        code: Option<u16>,
    ) -> Action {
        let mut asked = None;
        while let Some(answer) = self.pause(&mut asked, message, at, code) {
            match answer.await {
                Ok(Action::Pass) | Err(_) => {}
                Ok(action) => return action,
            }
        }
        Action::Pass
    }

    /// Pauses at the first matching breakpoint after `asked`. Each call searches again, so that a
    /// breakpoint which was set during an earlier pause is found too.
    fn pause(
        &self,
        asked: &mut Option<(u64, usize)>,
        message: &Message,
        at: Point,
        code: Option<u16>,
    ) -> Option<oneshot::Receiver<Action>> {
        self.peers().iter_mut().find_map(|(&id, peer)| {
            let (&breakpoint, _) =
                peer.breakpoints.iter().find(|&(&breakpoint, (selector, point))| {
                    Some((id, breakpoint)) > *asked
                        && *point == at
                        && selector.selects(&message.call)
                })?;
            *asked = Some((id, breakpoint));
            let ticket = self.next_id();
            let (sender, receiver) = oneshot::channel();
            peer.paused.insert(ticket, sender);
            peer.notify(Notice::Paused { ticket, breakpoint, message: message.clone(), code });
            Some(receiver)
        })
    }

    fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }

    fn peers(&self) -> MutexGuard<'_, BTreeMap<u64, Peer>> {
        self.peers.lock().expect("no holder panics")
    }
}
