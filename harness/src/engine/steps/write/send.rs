//! Sends the requests of one write: the object first, and then its status.

use kube::api::{DeleteParams, Preconditions};
use serde_json::{Value, json};

use super::ObjectWrite;
use crate::api::{ApiError, CASE_MANAGER, Object, Reply, Request};
use crate::engine::steps::store;
use crate::format::verbs::write::WriteVerb;

/// The server's answers to a write that it has accepted.
pub(super) struct Accepted {
    pub object: Object,
    pub warnings: Vec<String>,
    /// Whether the object's revision is this write's. A write that changes nothing gets the old one.
    pub fresh: bool,
}

impl ObjectWrite<'_> {
    pub(super) async fn send(&self, existing: Option<&Object>) -> Result<Accepted, ApiError> {
        let (context, dry_run) = (self.context, self.write.dry_run);
        let mut body = self.body(existing);
        let status = self.take_status(&mut body);
        let object = existing.cloned().unwrap_or(Object(Value::Null));
        let mut accepted = Accepted { object, warnings: Vec::new(), fresh: false };
        let is_only_status = self.write.verb == WriteVerb::Patch
            && status.is_some()
            && existing.is_some_and(|existing| changes_nothing(&body, existing));
        if !is_only_status {
            let reply = self.send_object(&body, existing).await?;
            let is_created = reply.code == 201;
            accepted.take(reply)?;
            if is_created && dry_run {
                // A dry run leaves no object that could take a status.
                return Ok(accepted);
            }
            if is_created {
                context.rewrites.note(&self.written.object, status.is_some(), &accepted.object);
                if let Some(write_guard) = &context.environment.write_guard {
                    write_guard.created(&accepted.object);
                }
            }
        }
        if let Some(status) = status {
            self.send_status(&body, &status, &mut accepted).await?;
        }
        Ok(accepted)
    }

    /// Takes the status out of `body`, if the server accepts it only at the status subresource.
    fn take_status(&self, body: &mut Value) -> Option<Value> {
        if !self.resource.has_status || self.write.verb == WriteVerb::Delete {
            return None;
        }
        let status = body.as_object_mut()?.remove("status");
        // Saved manifests carry an empty status.
        status.filter(|status| !status.is_null() && *status != json!({}))
    }

    async fn send_object(
        &self,
        body: &Value,
        existing: Option<&Object>,
    ) -> Result<Reply, ApiError> {
        let (context, resource, write) = (self.context, &self.resource, self.write);
        let request = self.request(body, existing);
        let stores = !write.dry_run && write.rejected.is_none();
        let with_body = |body: &Value| request.clone().with_body(body);
        match write.verb {
            WriteVerb::Create if stores => store::create(context, resource, body, with_body).await,
            WriteVerb::Apply if stores => store::apply(context, resource, body, with_body).await,
            WriteVerb::Create | WriteVerb::Apply | WriteVerb::Patch | WriteVerb::Delete => {
                let api = &context.environment.api;
                context.created_objects.send(api, resource, request, !write.dry_run).await
            }
        }
    }

    fn request(&self, body: &Value, existing: Option<&Object>) -> Request {
        let path = self.path(body["metadata"]["name"].as_str());
        match self.write.verb {
            WriteVerb::Create => self.strict(Request::create(self.path(None), body)),
            WriteVerb::Apply => self.strict(Request::apply(path, body, CASE_MANAGER)),
            WriteVerb::Patch => self.strict(Request::merge_patch(path, body)),
            WriteVerb::Delete => {
                let uid = existing.map(|it| it.uid().to_owned());
                let options = DeleteParams {
                    dry_run: self.write.dry_run,
                    propagation_policy: Some(self.write.propagation.clone()),
                    preconditions: Some(Preconditions { uid, resource_version: None }),
                    ..DeleteParams::default()
                };
                Request::delete(path, &options)
            }
        }
    }

    async fn send_status(
        &self,
        body: &Value,
        status: &Value,
        accepted: &mut Accepted,
    ) -> Result<(), ApiError> {
        let (api, name) = (&self.context.environment.api, accepted.object.name().to_owned());
        let path = format!("{}/status", self.path(Some(&name)));
        let apply = |status: &Value| {
            let object = json!({
                "apiVersion": body["apiVersion"],
                "kind": body["kind"],
                "metadata": {"name": name},
                "status": status,
            });
            self.strict(Request::apply(path.clone(), &object, CASE_MANAGER))
        };
        if self.write.verb == WriteVerb::Apply {
            return accepted.take(api.send(&apply(status)).await?);
        }
        // A new pod is Pending already, and only an apply claims a field without changing it.
        // The claim is what keeps a simulated node from running the pod.
        if self.resource.kind == "Pod" && status["phase"] == "Pending" {
            accepted.take(api.send(&apply(&json!({"phase": "Pending"}))).await?)?;
        }
        let patch = self.strict(Request::merge_patch(path.clone(), &json!({"status": status})));
        accepted.take(api.send(&patch).await?)
    }

    fn path(&self, name: Option<&str>) -> String {
        self.resource.path(self.namespace(), name)
    }

    /// Makes a request refuse unknown fields, and makes it a dry run if the step asks for one.
    fn strict(&self, request: Request) -> Request {
        let request = request.with("fieldManager", CASE_MANAGER).with("fieldValidation", "Strict");
        if self.write.dry_run { request.with("dryRun", "All") } else { request }
    }
}

impl Accepted {
    fn take(&mut self, reply: Reply) -> Result<(), ApiError> {
        let object: Object = reply.json()?;
        self.warnings.extend(reply.warnings);
        // A delete that is over at once answers with a Status.
        if object.kind() != "Status" {
            let before = self.object.resource_version();
            self.fresh |=
                reply.code == 201 || (!before.is_empty() && before != object.resource_version());
            self.object = object;
        }
        Ok(())
    }
}

/// Whether a patch without its status only names the object.
fn changes_nothing(patch: &Value, existing: &Object) -> bool {
    let mut patched = existing.0.clone();
    json_patch::merge(&mut patched, patch);
    patched == existing.0
}
