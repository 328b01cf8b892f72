//! The variables that an expression sees.

use std::collections::HashMap;
use std::sync::Arc;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString,
};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use rpds::RedBlackTreeMapSync;
use serde_json::Value;

/// A value in the form that the interpreter reads without copying it.
pub(super) type Shared = Arc<dyn Val>;

/// Variables and their values. Cloning is cheap, because clones share what they have in common.
#[derive(Debug, Clone, Default)]
pub(crate) struct Scope {
    /// A value is `None` if it is known only during a run.
    values: RedBlackTreeMapSync<String, Option<Shared>>,
    /// How many values are `None`.
    open: usize,
}

impl Scope {
    pub fn set(&mut self, name: &str, value: &Value) {
        self.bind(name, Some(convert(value).into()));
    }

    /// Declares a variable whose value is known only during a run.
    pub fn declare(&mut self, name: &str) {
        self.bind(name, None);
    }

    pub(super) fn bind(&mut self, name: &str, value: Option<Shared>) {
        self.open += usize::from(value.is_none());
        self.open -= usize::from(matches!(self.values.get(name), Some(None)));
        self.values.insert_mut(name.to_owned(), value);
    }

    /// Returns a copy in which each key of a map is a variable.
    pub fn with_all(&self, variables: &Value) -> Self {
        let mut scope = self.clone();
        variables
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, value)| scope.set(name, value));
        scope
    }

    pub fn with(&self, name: &str, value: &Value) -> Self {
        let mut scope = self.clone();
        scope.set(name, value);
        scope
    }

    /// Binds `name` to the list of these values.
    pub fn set_list<'a>(&mut self, name: &str, values: impl Iterator<Item = &'a Value>) {
        self.bind(name, Some(list(values.map(convert))));
    }

    /// Takes over the variables that the steps of a `use`d file have added to `inner`, a clone of
    /// this scope. This scope's own `args` stay.
    pub fn adopt(&mut self, mut inner: Scope) {
        if let Some(args) = self.values.get("args") {
            inner.bind("args", args.clone());
        }
        *self = inner;
    }

    /// Whether any declared variable still has no value.
    pub fn is_partial(&self) -> bool {
        self.open > 0
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.downcast_ref::<CelString>()?.inner().to_owned())
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Shared> {
        self.values.get(name)?.as_ref()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }
}

impl VariableResolver for Scope {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        Some(CowVal::Borrowed(&**self.get(super::parse::meaning(variable))?))
    }
}

pub(super) fn list(items: impl IntoIterator<Item = Box<dyn Val>>) -> Shared {
    Arc::new(CelList::from(Vec::from_iter(items)))
}

/// Converts JSON to a CEL value. Whole numbers become `int`, as in Kubernetes' CEL, where serde
/// would make them `uint`.
pub(super) fn convert(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => Box::new(CelList::from(Vec::from_iter(items.iter().map(convert)))),
        Value::Object(fields) => {
            let entry = |(key, value): (&String, &Value)| {
                (CelMapKey::String(CelString::from(key.clone())), convert(value))
            };
            Box::new(CelMap::from(fields.iter().map(entry).collect::<HashMap<_, _>>()))
        }
    }
}
