//! The handle through which a Rust test's function reaches its namespace and runs steps.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Caller, Step};

/// A running [`Test`](super::Test): its namespace, a client, and the verbs of a case file.
///
/// An object or a pattern is anything that serializes as one, with its `apiVersion` and `kind`:
/// a type of any version of k8s-openapi, a custom resource, or [`json!`]. Its namespace is the
/// test's by default. In a pattern, the fields that are left out match anything.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use kube::api::ObjectMeta;
/// use seaworthy::Case;
/// use serde_json::json;
///
/// async fn a_widget_gets_its_settings(case: Case) {
///     let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}});
///     case.create(&widget).await;
///
///     let metadata = ObjectMeta { name: Some("w".into()), ..Default::default() };
///     let named_w = ConfigMap { metadata, ..Default::default() };
///     let settings: ConfigMap = case.expect(&named_w).await;
///     assert!(settings.data.is_some());
///
///     case.delete(&widget).await;
///     case.absent(&named_w).await;
/// }
/// ```
#[derive(Clone)]
pub struct Case {
    pub(crate) caller: Caller,
    pub(crate) namespace: String,
    pub(crate) client: kube::Client,
    pub(crate) kubeconfig: PathBuf,
}

impl Case {
    /// The test's namespace. It is emptied however the test ends.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Returns a client with the run's rights, whose default namespace is the test's.
    ///
    /// What it creates outside that namespace is not cleaned up; what [`Self::create`] does is.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Returns a kubeconfig that reaches this cluster and no other, for a program or another version of kube.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Creates the object, and gives it as the server has stored it.
    #[track_caller]
    pub fn create<K: Serialize + DeserializeOwned>(&self, object: &K) -> Step<K> {
        self.caller.verb("create", object)
    }

    /// Makes a forced server-side apply, and gives the server's object.
    #[track_caller]
    pub fn apply<K: Serialize + DeserializeOwned>(&self, object: &K) -> Step<K> {
        self.caller.verb("apply", object)
    }

    /// Makes a merge patch, by name or by labels.
    #[track_caller]
    pub fn patch(&self, patch: &impl Serialize) -> Step<()> {
        self.caller.verb("patch", patch)
    }

    /// Deletes by name or by labels. It does not wait; [`Self::absent`] does.
    #[track_caller]
    pub fn delete(&self, object: &impl Serialize) -> Step<()> {
        self.caller.verb("delete", object)
    }

    /// Gives an object that matches, now or later. For a state that may be over by now, use [`Self::seen`].
    #[track_caller]
    pub fn expect<K: Serialize + DeserializeOwned>(&self, pattern: &K) -> Step<K> {
        self.caller.verb("expect", pattern)
    }

    /// Passes when no object matches, now or later.
    #[track_caller]
    pub fn absent(&self, pattern: &impl Serialize) -> Step<()> {
        self.caller.verb("absent", pattern)
    }

    /// Gives an object that matched at any moment of the test, which must be
    /// [`watching`](super::Test::watching) its kind.
    #[track_caller]
    pub fn seen<K: Serialize + DeserializeOwned>(&self, pattern: &K) -> Step<K> {
        self.caller.verb("seen", pattern)
    }

    /// Holds the system's messages that `rule` selects. It has the fields of a `hold` step.
    ///
    /// ```
    /// # use serde_json::json;
    /// # async fn test(case: seaworthy::Case, widget: serde_json::Value) {
    /// let hold = case.hold(json!({"verb": "create", "resource": "configmaps"})).await;
    /// case.create(&widget).await;
    /// hold.caught().await;
    /// // The system is now between two of its writes.
    /// hold.release().await;
    /// # }
    /// ```
    #[track_caller]
    pub fn hold(&self, rule: Value) -> impl Future<Output = Hold> + Send + use<> {
        let name = format!("hold_{}", crate::support::text::random_word());
        let armed: Step<()> = self.caller.verb::<()>("hold", rule).field("as", json!(name));
        let hold = Hold { caller: self.caller.clone(), name };
        async move {
            armed.await;
            hold
        }
    }

    /// Runs any step, as a case file has it, templates included. It gives what `as` would keep.
    /// Paths start beside the Rust file, and commands in the current directory.
    ///
    /// ```
    /// # use serde_json::json;
    /// # async fn test(case: seaworthy::Case) {
    /// case.step(json!({"fail": {"verb": "create", "resource": "pods", "code": 500}})).await;
    /// case.step(json!({"apply": "e2e/widget.yaml"})).await;
    /// # }
    /// ```
    #[track_caller]
    pub fn step(&self, step: Value) -> Step<Value> {
        self.caller.step(Ok(step))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Case").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}

/// A rule that holds the system's messages until it is released, or its test ends. If it never
/// catches one, the race did not happen and the test is no pass.
#[derive(Debug)]
pub struct Hold {
    caller: Caller,
    name: String,
}

impl Hold {
    /// Waits until it holds a message.
    #[track_caller]
    pub fn caught(&self) -> Step<()> {
        self.caller.verb("request", json!({"caught": self.name}))
    }

    /// Waits until it holds a message, and lets all go on.
    #[track_caller]
    pub fn release(self) -> Step<()> {
        self.caller.verb("release", self.name)
    }

    /// Like [`Self::release`], but what it holds gets this HTTP error.
    #[track_caller]
    pub fn fail(self, code: u16) -> Step<()> {
        self.caller.verb("release", json!({"hold": self.name, "code": code}))
    }
}
