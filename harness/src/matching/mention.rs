//! The places in an object that a check looks at, whether it is a pattern or CEL.

use std::fmt;

use serde_json::Value;

use super::Shape;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Mention {
    pub path: Path,
    pub claim: Claim,
}

/// What a check asks about a place.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Claim {
    /// The check asks only whether anything is there.
    Presence,
    /// The check asks that a map is there, whatever it holds.
    AnyMap,
    Equals(Value),
    Contains(String),
    /// The check uses the value in some other way.
    Read,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Path(pub Vec<Segment>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Segment {
    /// A field that the schema declares.
    Field(String),
    /// A key that no schema declares, such as a key of a map.
    Key(String),
    /// Any element of a list, or any value of a map.
    Any,
}

impl Segment {
    /// The segment that leads to `name` from a place of this shape.
    pub fn to(name: &str, shape: Shape) -> Self {
        if shape.declares(name) { Self::Field(name.into()) } else { Self::Key(name.into()) }
    }

    /// The values that this segment leads to from `value`.
    pub(super) fn children<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        match (self.name(), value) {
            (Some(name), _) => Vec::from_iter(value.get(name)),
            (None, Value::Array(items)) => items.iter().collect(),
            (None, Value::Object(fields)) => fields.values().collect(),
            (None, _) => Vec::new(),
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Field(name) | Self::Key(name) => Some(name),
            Self::Any => None,
        }
    }
}

impl Path {
    pub fn of_fields(names: &[&str]) -> Self {
        Self(names.iter().map(|name| Segment::Field((*name).into())).collect())
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn names(&self) -> Vec<Option<&str>> {
        self.0.iter().map(Segment::name).collect()
    }

    /// Whether this path leads to anything in `value`.
    pub fn is_in(&self, value: &Value) -> bool {
        let step = |values: Vec<_>, segment: &Segment| {
            values.into_iter().flat_map(|it| segment.children(it)).collect()
        };
        !self.0.iter().fold(vec![value], step).is_empty()
    }

    /// Whether this path may lead to `other`, or to a place inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        let agree =
            |(a, b): (&Segment, &Segment)| a.name().zip(b.name()).is_none_or(|(a, b)| a == b);
        self.0.len() >= other.0.len() && self.0.iter().zip(&other.0).all(agree)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extend = |path: String, segment: &Segment| match segment.name() {
            Some(name) => super::subset::child(&path, name),
            None => path + "[]",
        };
        f.write_str(&self.0.iter().fold(String::new(), extend))
    }
}

impl Mention {
    /// Returns a mention for each leaf of a pattern.
    pub fn in_pattern(pattern: &Value, shape: Shape) -> Vec<Self> {
        let mut found = Vec::new();
        collect(pattern, shape, Path::default(), &mut found);
        found
    }
}

fn collect(pattern: &Value, shape: Shape, path: Path, found: &mut Vec<Mention>) {
    let claim = match pattern {
        Value::Object(fields) if fields.is_empty() => Claim::AnyMap,
        Value::Object(fields) => {
            for (name, value) in fields {
                collect(value, shape.field(name), path.join(Segment::to(name, shape)), found);
            }
            return;
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                collect(item, shape.item(), path.join(Segment::Any), found);
            }
            return;
        }
        Value::Null | Value::Array(_) => Claim::Presence,
        scalar => Claim::Equals(scalar.clone()),
    };
    if !path.0.is_empty() {
        found.push(Mention { path, claim });
    }
}
