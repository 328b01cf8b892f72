//! Remembers which replica has last written each Lease. A Lease names its holder in words of the
//! holder's own choice, so it cannot tell us that by itself.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::SystemTime;

use bytes::Bytes;
use kube::api::ObjectMeta;

use super::body::Outline;
use super::{Call, Sender};
use crate::support::sync::locked;

/// The last write of each Lease, by the Lease's UID.
#[derive(Default)]
pub(super) struct LeaseWrites(Mutex<HashMap<String, Write>>);

struct Write {
    revision: Option<String>,
    sender: Sender,
    time: SystemTime,
}

impl LeaseWrites {
    pub fn is_one(call: &Call) -> bool {
        call.verb.writes() && (&*call.group, &*call.resource) == ("coordination.k8s.io", "leases")
    }

    /// Notes the server's reply to a write that it has accepted.
    pub fn note(&self, sender: &Sender, reply: &Bytes) {
        let Some(Outline { metadata, .. }) = Outline::read(reply) else { return };
        let (revision, time) = (metadata.resource_version, SystemTime::now());
        let write = Write { revision, sender: sender.clone(), time };
        locked(&self.0).extend(metadata.uid.map(|uid| (uid, write)));
    }

    /// Returns who has written this revision of a Lease, and when, if a replica has.
    pub fn author(&self, lease: &ObjectMeta) -> Option<(Sender, SystemTime)> {
        let writes = locked(&self.0);
        let write = writes.get(lease.uid.as_ref()?)?;
        (write.revision == lease.resource_version).then(|| (write.sender.clone(), write.time))
    }
}
