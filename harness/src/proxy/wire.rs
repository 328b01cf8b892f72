//! What a case and the proxy tell each other, one JSON value to a line.
//!
//! The protocol has no version number, since nothing is stored. The serialized names must stay as
//! they are, because the supervisor of a kept cluster outlives the run that started it.

use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::mpsc,
};

use super::{Call, Selector};

/// Where in an exchange the proxy steps in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Point {
    /// Before the API server has the request.
    #[default]
    Request,
    /// After the API server has answered, before the system has the answer.
    Reply,
    /// Before the system has an event of one of its watches.
    Events,
}

/// A request, or one event of a watch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    /// What was requested. For an event, the name and the namespace are those of its object.
    pub(crate) call: Call,
    /// The type of an event: `ADDED`, `MODIFIED` or `DELETED`. A request has none.
    pub(crate) event: Option<String>,
    /// The request's body or the event's object.
    pub(crate) object: Value,
    /// Why `object` is only an outline, if it is.
    pub(crate) cut: Option<Omission>,
    /// Who made the request, or has the watch. The proxy of an earlier release does not say.
    #[serde(default)]
    pub(crate) sender: Sender,
    /// Whether it is a list that may be answered from a cache which is behind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_be_stale: bool,
}

/// One replica of one of the system's processes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sender {
    pub(crate) process: String,
    pub(crate) replica: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Omission {
    /// The body was not sent as JSON.
    Encoded,
    Confidential,
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(f)?;
        self.event.iter().try_for_each(|event| write!(f, ": {event}"))
    }
}

/// What becomes of a paused message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Action {
    Pass,
    /// The system gets this error in place of the message. A watch ends with the error.
    Refuse {
        code: u16,
        retry_after: Option<u32>,
    },
    /// The connection breaks.
    Drop,
    /// A list is answered as it would have been at this revision.
    ListAt(u64),
}

/// Which traffic a session is told of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// The namespace to record. `None` records all traffic.
    pub(crate) namespace: Option<String>,
    /// Whether bodies and events are recorded as well as the requests themselves.
    pub(crate) detail: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    Record(Scope),
    #[serde(rename = "Trap")]
    SetBreakpoint {
        #[serde(rename = "trap")]
        breakpoint: usize,
        selector: Selector,
        at: Point,
    },
    #[serde(rename = "Untrap")]
    ClearBreakpoint {
        #[serde(rename = "trap")]
        breakpoint: usize,
    },
    Resume {
        ticket: u64,
        action: Action,
    },
    /// The proxy answers with `Synced`, after it has reported all that happened before.
    Sync {
        round: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    /// A request has come from the system, or an event has gone to it.
    Seen {
        id: u64,
        message: Message,
    },
    /// A request has ended. Without a `code`, the system got no answer. `created` names the object
    /// that the server made, and `refusal` is the server's message if it has refused the request.
    Ended {
        id: u64,
        code: Option<u16>,
        created: Option<String>,
        refusal: Option<String>,
    },
    /// A message is paused until `Resume` comes. At `Point::Reply`, `code` is the API server's HTTP
    /// status.
    Paused {
        ticket: u64,
        #[serde(rename = "trap")]
        breakpoint: usize,
        message: Message,
        code: Option<u16>,
    },
    Synced {
        round: u64,
        used: bool,
    },
}

/// Sends what is queued and hands over what arrives, until either side is done.
pub(super) async fn exchange_lines<Out: Serialize, In: DeserializeOwned>(
    mut stream: UnixStream,
    mut outbox: mpsc::UnboundedReceiver<Out>,
    mut receive: impl FnMut(In),
) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    let read = async {
        let mut lines = BufReader::new(reader).lines();
        while let Some(line) = lines.next_line().await? {
            receive(serde_json::from_str(&line)?);
        }
        Ok(())
    };
    let write = async {
        while let Some(item) = outbox.recv().await {
            let mut line = serde_json::to_vec(&item)?;
            line.push(b'\n');
            writer.write_all(&line).await?;
        }
        Ok(())
    };
    tokio::select! {
        result = read => result,
        result = write => result,
    }
}
