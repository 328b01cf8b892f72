//! Keeps a write from changing other people's objects, on a cluster that has a write guard.

use serde_json::json;

use super::ObjectWrite;
use crate::api::Object;
use crate::api::marks::RUN_LABEL;
use crate::engine::fault::Fault;
use crate::format::verbs::write::WriteVerb;

impl ObjectWrite<'_> {
    /// Refuses to change an object that this run has not made. What the write makes outside the
    /// run's namespaces gets the run's label, by which `clean` finds it.
    pub(super) async fn guard(&mut self, existing: Option<&Object>) -> Result<(), Fault> {
        let (context, verb) = (self.context, self.write.verb);
        let creates = verb == WriteVerb::Create && self.subresource.is_none();
        let Some(write_guard) =
            context.environment.write_guard.as_ref().filter(|_| !self.write.dry_run)
        else {
            return Ok(());
        };
        let _permit = context.environment.writes.acquire().await;
        let present = match (existing, &self.written.selector.name) {
            (None, Some(name)) => {
                context.environment.api.get(&self.resource, self.namespace(), name).await?
            }
            _ => existing.cloned(),
        };
        let mut metadata = json!({});
        let mut labelled =
            !self.namespace().is_some_and(|it| write_guard.has_made_namespace(context, it));
        match &present {
            // No object has this version, so the apply fails if someone takes the name meanwhile.
            None if verb == WriteVerb::Apply => metadata["resourceVersion"] = "1".into(),
            None => {}
            Some(object)
                if (!creates && write_guard.is_offered(object))
                    || write_guard.made(context, object).await? =>
            {
                labelled = object.label(RUN_LABEL) == Some(&context.environment.run);
                if !creates {
                    metadata["uid"] = object.uid().into();
                }
            }
            Some(object) => {
                return Err(Fault::inconclusive(format_args!(
                    "will not {}: {object} is there, and this run did not create it",
                    self.what()
                )));
            }
        }
        if labelled {
            metadata["labels"][RUN_LABEL] = context.environment.run.clone().into();
        }
        self.metadata = metadata;
        Ok(())
    }
}
