//! Subset matching that knows Kubernetes' lists, quantities and omitted zeros.

use serde_json::Value;

use super::{Quantity, Shape};

/// One place where an object is not as a pattern says.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Difference {
    pub path: String,
    /// Null stands for absent, here and in `actual`.
    pub expected: Value,
    pub actual: Value,
}

/// Lists that are keyed wherever they stand, since many CRDs do not mark them.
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

/// Maps that hold quantities, for where the schema is silent.
const AMOUNTS: &[&str] = &["requests", "limits", "capacity", "allocatable", "hard", "used"];

/// Every path at which `object` does not match `pattern`; none means a match.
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

struct Place<'a> {
    path: String,
    field: &'a str,
    shape: Shape<'a>,
    /// Whether a missing value stands for zero. True only of declared fields of a status that is
    /// there: in a spec, a missing `runAsUser` or `allowPrivilegeEscalation` means something else.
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
                    let place = Place {
                        path: child(&self.path, name),
                        field: name,
                        shape: self.shape.field(name),
                        omits_zero: in_status && self.shape.declares(name),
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
                None if wanted.len() == items.len() => {
                    for (index, (wanted, item)) in wanted.iter().zip(items).enumerate() {
                        self.element(index).compare(wanted, item, found);
                    }
                    return;
                }
                None => false,
            },
            (_, Value::Null) => {
                pattern.is_null() || (self.omits_zero && (pattern == 0 || pattern == false))
            }
            (Value::Number(wanted), Value::Number(number))
                if wanted.is_f64() || number.is_f64() =>
            {
                wanted.as_f64() == number.as_f64()
            }
            _ => pattern == actual || self.same_quantity(pattern, actual),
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
            let candidates = items
                .iter()
                .enumerate()
                .filter(|(_, item)| element[key].is_null() || item[key] == element[key]);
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
