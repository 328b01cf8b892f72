//! Evaluates bindings, templates and assertion trees, and answers their calls to the cluster.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Acting;
use crate::api::{ApiError, Request, Resource, Selector};
use crate::engine::context::Context;
use crate::engine::fault::{Fault, Origin};
use crate::expr::chainsaw::{Assertion, Bindings, Comparison, Evaluator, Replies};
use crate::expr::jmespath::{ClusterCall, Error};
use crate::format::chainsaw::{Binding, Document};
use crate::support::secrets;
use crate::support::sync::locked;

/// Calls `work` until the cluster has answered all that it asks.
pub(super) async fn evaluate<T>(
    context: &Context,
    bindings: &Bindings,
    work: impl Fn(Evaluator) -> Result<T, Error>,
) -> Result<T, Fault> {
    let mut replies = Replies::new();
    loop {
        let call = match work(Evaluator { bindings, replies: &replies }) {
            Ok(result) => return Ok(result),
            Err(Error::Failed(cause)) => return Err(Fault::failed(cause)),
            Err(Error::Pending(call)) => call,
        };
        let reply = match answer(context, &call).await {
            Err(error @ ApiError::Unreachable(_)) => return Err(error.into()),
            reply => reply.map_err(|error| error.to_string()),
        };
        replies.insert(call, reply);
    }
}

async fn answer(context: &Context, call: &ClusterCall) -> Result<Value, ApiError> {
    let api = &context.environment.api;
    let given = |namespace: &str| Some(namespace.to_owned()).filter(|it| !it.is_empty());
    match call {
        ClusterCall::Get { api_version, kind, namespace, name } => {
            let path = api
                .resource(api_version, kind)
                .await?
                .path(given(namespace).as_deref(), Some(name));
            let object: crate::api::Object = api.send(&Request::get(path)).await?.json()?;
            secrets::learn(&object.0);
            Ok(object.0)
        }
        ClusterCall::Exists { api_version, kind, namespace, name } => {
            let resource = api.resource(api_version, kind).await?;
            Ok(api.get(&resource, given(namespace).as_deref(), name).await?.is_some().into())
        }
        ClusterCall::List { api_version, kind, namespace } => {
            let resource = api.resource(api_version, kind).await?;
            let path = resource.path(namespace.as_deref().and_then(given).as_deref(), None);
            let list = api.list(&resource, Request::get(path)).await?;
            list.objects.iter().for_each(|object| secrets::learn(&object.0));
            Ok(json!({
                "apiVersion": api_version,
                "kind": format!("{kind}List"),
                "metadata": {"resourceVersion": list.revision},
                "items": list.objects,
            }))
        }
        ClusterCall::ResourceExists { api_version, kind } => {
            match api.resource(api_version, kind).await {
                Err(ApiError::UnknownKind { .. }) => Ok(false.into()),
                found => found.map(|_| true.into()),
            }
        }
        ClusterCall::ServerVersion => api.send(&Request::get("/version")).await?.json(),
    }
}

/// Returns the name and the value of a binding, whose expressions read `input`.
pub(super) async fn resolve(
    context: &Context,
    binding: &Binding,
    input: &Value,
    bindings: &Bindings,
) -> Result<(String, Value), Fault> {
    let Binding { at, name, value, compiler, .. } = binding;
    let resolved =
        evaluate(context, bindings, |evaluator| match evaluator.text(name, *compiler)? {
            name if Binding::is_name(&name) => Ok((name, evaluator.fill(value, input, *compiler)?)),
            name => Err(Error::Failed(format!("`{name}` cannot be the name of a binding"))),
        });
    let origin = || Origin { at: at.clone(), verb: "binding", names: vec![name.clone()] };
    resolved.await.map_err(|fault| fault.at_origin(&origin()))
}

/// Adds each of `added` to `bindings`, where the next one sees it.
pub(super) async fn bind(
    context: &Context,
    added: &[Binding],
    bindings: &mut Bindings,
) -> Result<(), Fault> {
    for binding in added {
        let (name, value) = resolve(context, binding, &Value::Null, bindings).await?;
        bindings.set(&name, value);
    }
    Ok(())
}

/// Makes each whole float an integer. Go writes one without a fraction, which the server needs.
pub(super) fn with_integers(value: Value) -> Value {
    match value {
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if (float as i64) as f64 == float => (float as i64).into(),
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(with_integers).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (key, with_integers(it))).collect()
        }
        other => other,
    }
}

impl Acting<'_> {
    pub(super) async fn text(&self, text: &str) -> Result<String, Fault> {
        let compiler = self.operation.options.compiler;
        evaluate(self.context, &self.bindings, |it| it.text(text, compiler)).await
    }

    /// Fills the expressions in an object, unless templating is turned off.
    pub(super) async fn filled(&self, object: Value) -> Result<Value, Fault> {
        let options = &self.operation.options;
        if !options.template {
            return Ok(object);
        }
        let fill = |it: Evaluator| it.fill(&object, &object, options.compiler);
        let filled = with_integers(evaluate(self.context, &self.bindings, fill).await?);
        secrets::learn(&filled);
        Ok(filled)
    }

    pub(super) fn compile(&self, tree: &Value) -> Result<Assertion, Fault> {
        Assertion::compile(tree, self.operation.options.compiler).map_err(Fault::failed)
    }

    pub(super) async fn compare(
        &self,
        tree: &Value,
        input: &Value,
        bindings: &Bindings,
    ) -> Result<Comparison, Fault> {
        let assertion = self.compile(tree)?;
        evaluate(self.context, bindings, |it| assertion.compare(input, it)).await
    }

    /// Hands the operation's outputs to the rest of its step.
    pub(super) async fn output(&self, input: &Value, mut bindings: Bindings) -> Result<(), Fault> {
        for output in &self.operation.outputs {
            if let Some(only) = &output.only
                && !self.compare(only, input, &bindings).await?.differences.is_empty()
            {
                continue;
            }
            let (name, value) = resolve(self.context, output, input, &bindings).await?;
            let value = Arc::new(value);
            locked(&self.running.bindings).set(&name, value.clone());
            bindings.set(&name, value);
        }
        Ok(())
    }

    /// Finds the kind of a document, and puts it into the test's namespace unless it names one. A
    /// kind that the cluster lacks is awaited until `deadline` at least.
    pub(super) async fn place(
        &self,
        document: &mut Document,
        deadline: Instant,
    ) -> Result<(Arc<Resource>, Selector), Fault> {
        let mut selector = (document.selector())
            .ok_or_else(|| Fault::failed("this object needs an `apiVersion` and a `kind`"))?;
        let resource = self.context.new_resource(&selector.source, &document.at, deadline).await?;
        let namespace = &mut selector.source.namespace;
        if !resource.namespaced {
            *namespace = None;
        } else if namespace.is_none() {
            let own = namespace.insert(self.running.namespace.clone());
            crate::expr::chainsaw::merge(
                &mut document.value,
                json!({"metadata": {"namespace": own}}),
            );
        }
        Ok((resource, selector))
    }
}
