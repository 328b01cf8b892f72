//! The checks that `explore` adds to a case, and how each is written. It does no I/O.

use serde_json::{Value, json};

use super::end_state::{KindInNamespace, ObjectKey};
use super::fields::{Content, FieldPath};
use super::inputs::plan::VARIED;
use super::inputs::symptoms::{PANIC, RefusedWrite};
use super::judge::Signature;
use super::moments::{shown, templated};
use crate::expr::template::literal;
use crate::report::exploration::Symptom;

const WRITES: [&str; 4] = ["create", "update", "patch", "delete"];

/// Something that holds after every undisturbed run.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum AddedCheck {
    /// There are this many objects in this place.
    Count(KindInNamespace, usize),
    Exists(ObjectKey),
    /// The object has this content at this path, or nothing there.
    Field(ObjectKey, FieldPath, Option<Content>),
    /// This many objects have had this name.
    Made(ObjectKey, usize),
    /// The system stops writing.
    Settles,
    /// The log never matches this pattern.
    NoNewError(String),
    NoPanic,
    /// The server refuses no such write of the system's.
    Accepted(RefusedWrite),
    /// The system writes something once the varied object, which is of this kind, has been made.
    Reacts(String),
}

impl AddedCheck {
    pub fn name(&self) -> String {
        let object = |ObjectKey { place, name }: &ObjectKey| match name.is_empty() {
            true => format!("the {}", place.kind),
            false => format!("{} {name}", place.kind),
        };
        shown(&match self {
            Self::Count(place, count) => format!("end state has {count} of {}", place.kind),
            Self::Exists(key) => format!("end state has {}", object(key)),
            Self::Field(key, path, _) => {
                format!("end state has the usual {path} in {}", object(key))
            }
            Self::Made(key, times) => format!("{} is made {times} time(s)", object(key)),
            Self::Settles => "the system settles".to_owned(),
            Self::NoNewError(_) => "no-new-error".to_owned(),
            Self::NoPanic => "no-panic".to_owned(),
            Self::Accepted(write) => format!("the server accepts the system's {}", write.resource),
            Self::Reacts(kind) => format!("the system acts on the {kind}"),
        })
    }

    pub fn signature(&self) -> Signature {
        let symptom = match self {
            Self::Count(..) | Self::Exists(_) | Self::Field(..) => Symptom::EndState,
            Self::Made(..) => Symptom::History,
            Self::Settles => Symptom::NeverSettles,
            Self::NoPanic => Symptom::Crash,
            Self::Accepted(_) | Self::Reacts(_) => Symptom::NotActedOn,
            Self::NoNewError(pattern) => return Signature(Symptom::ErrorLogged, pattern.clone()),
        };
        Signature(symptom, self.name())
    }

    /// Whether it is an invariant. The others are steps that follow the case's.
    pub fn is_invariant(&self) -> bool {
        matches!(self, Self::NoNewError(_) | Self::NoPanic)
    }

    /// Writes it for a case. The system counts as settled once it has written nothing for `rest`.
    pub fn written(&self, rest: &str) -> Value {
        let object = |key: &ObjectKey| pattern(&key.place, &key.name);
        let mut check = match self {
            Self::Count(place, count) => {
                let mut check = json!({"expect": pattern(place, ""), "count": count});
                if place.kind == "ConfigMap" {
                    let standard = json!(KindInNamespace::STANDARD);
                    check["where"] = format!("object.metadata.name != {standard}").into();
                }
                check
            }
            Self::Exists(key) => json!({"expect": object(key)}),
            Self::Field(key, path, content) => {
                json!({"expect": object(key), "where": literal(path.test(content.as_ref()).into())})
            }
            Self::Made(key, times) => json!({"seen": object(key), "count": times}),
            Self::Settles => json!({"request": {"settled": rest}}),
            Self::NoNewError(pattern) => json!({"never": {"log": {"matches": pattern}}}),
            Self::NoPanic => json!({"never": {"log": {"matches": PANIC}}}),
            Self::Accepted(RefusedWrite { group, resource, subresource, code }) => {
                let mut request = json!({"verb": WRITES, "group": group, "resource": resource});
                let subresource = Some(subresource).filter(|it| !it.is_empty());
                let more = json!({"subresource": subresource, "namespace": "*", "code": code});
                json_patch::merge(&mut request, &more);
                request["count"] = 0.into();
                json!({"request": request})
            }
            Self::Reacts(_) => json!({
                "request": {"verb": WRITES, "resource": "*", "namespace": "*", "since": VARIED},
            }),
        };
        check["name"] = literal(self.name().into());
        check
    }
}

fn pattern(place: &KindInNamespace, name: &str) -> Value {
    let mut pattern = json!({"apiVersion": place.api_version, "kind": place.kind});
    for (key, text) in [("namespace", &*place.namespace), ("name", name)] {
        if !text.is_empty() {
            pattern["metadata"][key] = templated(text);
        }
    }
    pattern
}
