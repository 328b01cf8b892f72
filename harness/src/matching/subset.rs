//! Subset matching that knows Kubernetes' lists, quantities and omitted zeros.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::built_in::is_default_toleration;
use super::lint::decoded;
use super::openapi::Format;
use super::{Quantity, Shape};

/// One place where an object is not as a pattern says.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Difference {
    pub path: String,
    /// The pattern's value. Null stands for an absent value, here and in `actual`.
    pub expected: Value,
    pub actual: Value,
}

/// These lists are matched by the given key wherever they occur, since many CRDs do not declare
/// their keys.
const KEYED: &[(&str, &str)] = &[
    ("conditions", "type"),
    ("containers", "name"),
    ("initContainers", "name"),
    ("ephemeralContainers", "name"),
    ("containerStatuses", "name"),
    ("initContainerStatuses", "name"),
    ("env", "name"),
    ("ports", "name"),
    ("volumes", "name"),
    ("volumeMounts", "mountPath"),
    ("ownerReferences", "uid"),
];

/// Maps of these names are taken to hold quantities where there is no schema.
const AMOUNTS: &[&str] = &["requests", "limits", "capacity", "allocatable", "hard", "used"];

/// Returns every path at which `object` does not match `pattern`. An empty result is a match.
pub(crate) fn differences(pattern: &Value, object: &Value, shape: Shape) -> Vec<Difference> {
    let mut found = Vec::new();
    Place { path: String::new(), field: "", shape, omits_zero: false, amount: false }
        .compare(pattern, object, &mut found);
    found
}

pub(super) fn child(path: &str, name: &str) -> String {
    match (path, name.contains('.')) {
        (_, true) => format!("{path}[{name:?}]"),
        ("", _) => name.to_owned(),
        _ => format!("{path}.{name}"),
    }
}

/// Whether this is a zero value, which Go's encoder may leave out.
pub(super) fn is_zero(value: &Value) -> bool {
    value == 0 || value == false || value == ""
}

struct Place<'a> {
    path: String,
    field: &'a str,
    shape: Shape<'a>,
    /// Whether a missing value stands for zero. That is so for the declared fields of a status that
    /// is there, and for the fields whose zero the server drops. Elsewhere it is not: a missing
    /// `runAsUser` or `allowPrivilegeEscalation` means something else.
    omits_zero: bool,
    amount: bool,
}

impl Place<'_> {
    fn compare(&self, pattern: &Value, actual: &Value, found: &mut Vec<Difference>) {
        let equal = match (pattern, actual) {
            (Value::Object(fields), Value::Object(_) | Value::Null) if !fields.is_empty() => {
                let in_status = actual.is_object()
                    && (self.path == "status" || self.path.starts_with("status."));
                for (name, wanted) in fields {
                    let shape = self.shape.field(name);
                    let is_dropped = shape.written().is_some_and(|it| it.omits_zero);
                    let place = Place {
                        path: child(&self.path, name),
                        field: name,
                        shape,
                        omits_zero: (in_status && self.shape.declares(name))
                            || (is_dropped && actual.is_object()),
                        amount: AMOUNTS.contains(&self.field),
                    };
                    place.compare(wanted, &actual[name], found);
                }
                return;
            }
            (Value::Object(_), _) => {
                actual.is_object() && pattern.as_object().is_some_and(|fields| fields.is_empty())
            }
            (Value::Array(wanted), Value::Null) => wanted.is_empty(),
            (Value::Array(wanted), Value::Array(items)) => match self.key(wanted) {
                Some(key) => return self.compare_keyed(key, wanted, items, found),
                None if self.has_same_length(wanted, items) => {
                    for (index, (wanted, item)) in wanted.iter().zip(items).enumerate() {
                        self.element(index).compare(wanted, item, found);
                    }
                    return;
                }
                None => false,
            },
            (_, Value::Null) => pattern.is_null() || (self.omits_zero && is_zero(pattern)),
            (Value::Number(wanted), Value::Number(number))
                if wanted.is_f64() || number.is_f64() =>
            {
                wanted.as_f64() == number.as_f64()
            }
            _ => {
                pattern == actual
                    || self.same_quantity(pattern, actual)
                    || self.same_meaning(pattern, actual)
            }
        };
        if !equal {
            found.push(Difference {
                path: self.path.clone(),
                expected: pattern.clone(),
                actual: actual.clone(),
            });
        }
    }

    fn same_quantity(&self, pattern: &Value, actual: &Value) -> bool {
        let is_quantity =
            if self.shape.is_known() { self.shape.is_quantity() } else { self.amount };
        is_quantity
            && Quantity::of(pattern).is_some_and(|wanted| Quantity::of(actual) == Some(wanted))
    }

    /// Whether two texts are the same time or the same bytes, which the server writes in one way.
    fn same_meaning(&self, pattern: &Value, actual: &Value) -> bool {
        let Some((wanted, text)) = pattern.as_str().zip(actual.as_str()) else { return false };
        let time = |text: &str| text.parse::<Timestamp>().ok();
        match self.shape.format() {
            Some(Format::DateTime) => time(wanted).is_some_and(|it| time(text) == Some(it)),
            Some(Format::Byte) => decoded(wanted).is_some_and(|it| decoded(text) == Some(it)),
            _ => false,
        }
    }

    /// Whether the lists have the same length, without the tolerations that the server appends to
    /// every pod.
    fn has_same_length(&self, wanted: &[Value], items: &[Value]) -> bool {
        items.get(wanted.len()..).is_some_and(|rest| {
            rest.iter().all(|it| self.path == "spec.tolerations" && is_default_toleration(it))
        })
    }

    fn element(&self, label: impl std::fmt::Display) -> Place<'_> {
        Place {
            path: format!("{}[{label}]", self.path),
            field: "",
            shape: self.shape.item(),
            omits_zero: false,
            amount: false,
        }
    }

    fn key(&self, wanted: &[Value]) -> Option<&str> {
        let by_name = || KEYED.iter().find(|(field, _)| *field == self.field).map(|(_, key)| *key);
        self.shape
            .list_key()
            .or_else(by_name)
            .filter(|_| !wanted.is_empty() && wanted.iter().all(Value::is_object))
    }

    fn compare_keyed(
        &self,
        key: &str,
        wanted: &[Value],
        mut items: &[Value],
        found: &mut Vec<Difference>,
    ) {
        for element in wanted {
            let place = match &element[key] {
                Value::Null => self.element("*"),
                Value::String(name) => self.element(format_args!("{key}={name}")),
                other => self.element(format_args!("{key}={other}")),
            };
            let candidates =
                items.iter().enumerate().filter(|(_, item)| match (&element[key], &item[key]) {
                    (Value::Null, _) => true,
                    (wanted, Value::Null) => is_zero(wanted),
                    (wanted, found) => wanted == found,
                });
            let nearest = candidates
                .map(|(index, item)| {
                    let mut differences = Vec::new();
                    place.compare(element, item, &mut differences);
                    (index, differences)
                })
                .min_by_key(|(_, differences)| differences.len());
            match nearest {
                // Init containers run in order, so the pattern's order counts.
                Some((index, differences))
                    if differences.is_empty() && self.field == "initContainers" =>
                {
                    items = &items[index + 1..]
                }
                Some((_, differences)) => found.extend(differences),
                None => found.push(Difference {
                    path: place.path,
                    expected: element.clone(),
                    actual: Value::Null,
                }),
            }
        }
    }
}

impl Difference {
    /// Whether the object's list has every element of the pattern's, so that only its length or
    /// its order keeps it from matching.
    pub fn is_partial_list(&self) -> bool {
        let (Value::Array(wanted), Value::Array(items)) = (&self.expected, &self.actual) else {
            return false;
        };
        let has = |it| items.iter().any(|item| differences(it, item, Shape::unknown()).is_empty());
        !wanted.is_empty() && wanted.iter().all(has)
    }

    /// For a difference between what was sent and what was stored, whether the API server and not a
    /// webhook must have made it. That is so if the server owns the field, or dropped an empty map.
    pub fn is_servers_own(&self) -> bool {
        let owned = [
            "creationTimestamp",
            "generation",
            "managedFields",
            "resourceVersion",
            "selfLink",
            "uid",
        ];
        let field = self.path.strip_prefix("metadata.").and_then(|it| it.split('[').next());
        field.is_some_and(|field| owned.contains(&field))
            || (self.actual.is_null() && self.expected == json!({}))
    }

    /// For a difference between what was sent and what was stored, whether a value was lost, as
    /// opposed to a blank that was filled in or a list that was extended.
    pub fn loses_value(&self) -> bool {
        let is_blank =
            [Value::Null, json!({}), json!([])].contains(&self.expected) || is_zero(&self.expected);
        !(is_blank || self.is_partial_list() || self.is_servers_own())
    }
}
