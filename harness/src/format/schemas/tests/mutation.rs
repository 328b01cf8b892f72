//! Makes one mistake of a common sort in a document.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::format::verbs::VERBS;

/// The values of these keys are the user's own data, of which neither judge knows the form.
const DATA: [&str; 6] = ["spec", "status", "data", "with", "values", "each"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mistake {
    MisspeltKey,
    MissingField,
    WrongType,
    FieldOfAnyVerb,
    SecondVerb,
}

pub(super) struct Mutant {
    pub document: Value,
    pub mistake: Mistake,
    /// The JSON pointer of the value that was changed.
    pub place: String,
    /// Whether a list has taken the place of a map. Serde reads that by position, as fields.
    pub is_list_for_map: bool,
}

/// Collects the JSON pointer of each value that the loader is sure to read.
fn places(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let may_be_left_out = value.get("if").is_some_and(|it| it != true) || value["each"].is_string();
    if may_be_left_out {
        return;
    }
    found.extend((!pointer.is_empty()).then(|| pointer.to_owned()));
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        places(item, &format!("{pointer}/{index}"), found);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let path = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        if pointer.starts_with("/rows/") && key != "name" {
            continue;
        }
        if DATA.contains(&key.as_str()) {
            found.push(path);
        } else {
            places(inner, &path, found);
        }
    }
}

fn any_value(random: &mut Rng) -> Value {
    let values = json!([null, true, 0, 7, -1, 1.5, "", "word", "2s", [], [[]], {}, {"other": 1}]);
    random.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Returns `None` if the mistake that was drawn cannot be made at the place that was drawn.
pub(super) fn mutate(original: &Value, random: &mut Rng) -> Option<Mutant> {
    use Mistake::{FieldOfAnyVerb, MissingField, MisspeltKey, SecondVerb, WrongType};
    let (mut document, mut found) = (original.clone(), Vec::new());
    places(original, "", &mut found);
    let mistakes = [MisspeltKey, MissingField, WrongType, WrongType, FieldOfAnyVerb, SecondVerb];
    let mistake = random.choice(mistakes)?;
    if matches!(mistake, FieldOfAnyVerb | SecondVerb) {
        let is_step = |it: &Value| VERBS.iter().any(|verb| it.get(verb.argument.name).is_some());
        found.retain(|place| original.pointer(place).is_some_and(is_step));
    }
    let place = random.choice(found)?;
    let (parent, key) = place.rsplit_once('/')?;
    let (verb, mut is_list_for_map) = (random.choice(VERBS.iter())?, false);
    match mistake {
        MisspeltKey | MissingField => {
            let map = document.pointer_mut(parent)?.as_object_mut()?;
            let value = map.remove(key)?;
            map.extend((mistake == MisspeltKey).then(|| (format!("{key}x"), value)));
        }
        WrongType => {
            let (value, new) = (document.pointer_mut(&place)?, any_value(random));
            is_list_for_map = value.is_object() && new.is_array();
            *value = new;
        }
        FieldOfAnyVerb => {
            let field = random.choice(Vec::from_iter(verb.fields.names()))?;
            let value = random.choice([json!(true), json!(1), json!("2s"), json!({"by": "a"})])?;
            document.pointer_mut(&place)?[field] = value;
        }
        SecondVerb => document.pointer_mut(&place)?[verb.argument.name] = "word".into(),
    }
    Some(Mutant { document, mistake, place, is_list_for_map })
}
