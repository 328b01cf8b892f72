//! Lets a system run some of the pods on simulated nodes for real.

use std::sync::{Arc, PoisonError, RwLock};

use k8s_openapi::api::core::v1::Pod;

type Test = Box<dyn Fn(&Pod) -> bool + Send + Sync>;

/// Says which pods the node simulator must leave alone.
#[derive(Clone, Default)]
pub(crate) struct Takeover(Arc<RwLock<Option<Test>>>);

impl Takeover {
    pub fn set(&self, test: Option<Test>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = test;
    }

    pub fn takes(&self, pod: &Pod) -> bool {
        let test = self.0.read().unwrap_or_else(PoisonError::into_inner);
        test.as_ref().is_some_and(|takes| takes(pod))
    }
}
