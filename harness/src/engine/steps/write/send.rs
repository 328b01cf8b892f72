//! Sends the requests of one write: the object first, and then its status.

use kube::api::{DeleteParams, Preconditions};
use kube::core::Status;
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
        self.refuse_unknown_field(&body).await?;
        let status = self.take_status(&mut body);
        let object = existing.cloned().unwrap_or(Object(Value::Null));
        let mut accepted = Accepted { object, warnings: Vec::new(), fresh: false };
        let is_only_status = self.write.verb == WriteVerb::Patch
            && status.is_some()
            && existing.is_some_and(|existing| changes_nothing(&body, existing));
        if !is_only_status {
            let reply = self.send_object(&body, existing).await?;
            let is_created = reply.code == 201 && self.subresource.is_none();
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

    /// A server before 1.25 drops an unknown field without a word, so we answer as a later one does.
    async fn refuse_unknown_field(&self, body: &Value) -> Result<(), ApiError> {
        let (environment, resource) = (&self.context.environment, &self.resource);
        let sends_object = self.write.verb != WriteVerb::Delete && self.is_of_own_kind();
        if environment.version >= (1, 25) || !sends_object {
            return Ok(());
        }
        let schemas = environment.schemas(resource).await?;
        let shape =
            schemas.as_ref().and_then(|it| it.shape_of(&resource.api_version, &resource.kind));
        let Some(path) = shape.and_then(|shape| shape.unknown_field(body)) else { return Ok(()) };
        let message = format!("strict decoding error: unknown field {:?}", &path[1..]);
        Err(ApiError::Refused(Status::failure(&message, "BadRequest").with_code(400).into()))
    }

    /// Takes the status out of `body`, if the server accepts it only at the status subresource.
    fn take_status(&self, body: &mut Value) -> Option<Value> {
        let is_whole = matches!(self.write.verb, WriteVerb::Replace | WriteVerb::Delete);
        if !self.resource.has_status || is_whole || self.subresource.is_some() {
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
        let may_create = !write.dry_run && write.makes_objects();
        let stores = may_create && write.caller.rejected.is_none();
        let with_body = |body: &Value| request.clone().with_body(body);
        match (write.verb, existing) {
            (WriteVerb::Create, _) if stores => {
                store::create(context, resource, body, with_body).await
            }
            (WriteVerb::Apply, _) if stores => {
                store::apply(context, resource, body, with_body).await
            }
            (WriteVerb::Replace, Some(existing))
                if body["metadata"]["resourceVersion"].is_null() =>
            {
                self.replace_latest(body.clone(), existing.clone()).await
            }
            _ => {
                let api = &context.environment.api;
                context.created_objects.send(api, resource, request, may_create).await
            }
        }
    }

    /// Replaces whichever revision is stored. A custom kind takes no update that names none.
    async fn replace_latest(&self, mut body: Value, mut stored: Object) -> Result<Reply, ApiError> {
        let api = &self.context.environment.api;
        loop {
            body["metadata"]["resourceVersion"] = stored.resource_version().into();
            let answer = api.send(&self.request(&body, Some(&stored))).await;
            if !answer.as_ref().is_err_and(|error| error.code() == Some(409)) {
                return answer;
            }
            match api.get(&self.resource, self.namespace(), stored.name()).await? {
                Some(now) if now.resource_version() != stored.resource_version() => stored = now,
                _ => return answer,
            }
        }
    }

    fn request(&self, body: &Value, existing: Option<&Object>) -> Request {
        let mut path = self.path(body["metadata"]["name"].as_str());
        path.extend(self.subresource.iter().map(|it| format!("/{}", it.name)));
        match self.write.verb {
            WriteVerb::Create if self.subresource.is_some() => {
                self.strict(Request::create(path, body))
            }
            WriteVerb::Create => self.strict(Request::create(self.path(None), body)),
            WriteVerb::Apply => self.strict(Request::apply(path, body, CASE_MANAGER)),
            WriteVerb::Patch => self.strict(match &self.write.operations {
                Some(operations) => Request::json_patch(path, operations),
                None => Request::merge_patch(path, body),
            }),
            WriteVerb::Replace => self.strict(Request::replace(path, body)),
            WriteVerb::Delete => {
                let uid = existing.map(|it| it.uid().to_owned());
                let options = DeleteParams {
                    dry_run: self.write.dry_run,
                    propagation_policy: Some(self.write.propagation.clone()),
                    preconditions: Some(Preconditions { uid, resource_version: None }),
                    ..DeleteParams::default()
                };
                Request::delete(path, &options).impersonating(self.write.caller.user.as_ref())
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

    /// Makes a request refuse unknown fields, and gives it the step's user and its dry run.
    fn strict(&self, request: Request) -> Request {
        let request = request.impersonating(self.write.caller.user.as_ref());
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
