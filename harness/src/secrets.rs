//! The values of Secrets that this process has met, so that no output shows them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde::Deserialize;

use crate::api::Object;

pub(crate) const HIDDEN: &str = "<secret>";

/// Shorter texts would be found all over messages that have nothing to do with them.
const SHORTEST: usize = 4;

static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Takes note of an object's values, if it is a Secret.
pub(crate) fn learn(object: &Object) {
    if !object.is_secret() {
        return;
    }
    let values = |field| {
        object.0[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str())
    };
    values("data").for_each(learn_encoded);
    values("stringData").for_each(learn_text);
}

/// Takes note of the credentials in one of our own kubeconfigs.
pub(crate) fn learn_kubeconfig(path: &Path) {
    #[derive(Deserialize)]
    struct File {
        users: Vec<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        user: Credentials,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Credentials {
        token: Option<String>,
        password: Option<String>,
        client_key_data: Option<String>,
    }
    let users = crate::yaml::read_one(path).and_then(|file| file.parse::<File>());
    for Named { user } in users.into_iter().flat_map(|file| file.users) {
        [user.token, user.password].iter().flatten().for_each(|value| learn_text(value));
        user.client_key_data.inspect(|key| learn_encoded(key));
    }
}

fn learn_encoded(encoded: &str) {
    learn_text(encoded);
    if let Ok(plain) = BASE64_STANDARD.decode(encoded) {
        learn_text(&String::from_utf8_lossy(&plain));
    }
}

/// Takes note of one secret value, in the forms in which it may be printed.
pub(crate) fn learn_text(value: &str) {
    let quoted = serde_json::Value::from(value).to_string();
    let whole = [
        value.trim().to_owned(),
        BASE64_STANDARD.encode(value),
        quoted[1..quoted.len() - 1].to_owned(),
    ];
    // A log shows a key file line by line.
    let lines =
        value.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORTEST).map(str::to_owned);
    let forms = whole.into_iter().filter(|form| form.len() >= SHORTEST).chain(lines);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner).extend(forms);
}

/// `text` without the value of any Secret that this process has met.
pub fn scrub(text: &str) -> String {
    // ServiceAccounts and credential plugins hand out tokens that we never see.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"eyJ[0-9A-Za-z_-]+\.eyJ[0-9A-Za-z_-]+\.[0-9A-Za-z_-]+").expect("a constant")
    });
    let known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut found: Vec<&String> = known.iter().filter(|secret| text.contains(*secret)).collect();
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = found.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
    if text.contains("eyJ") { TOKEN.replace_all(&text, HIDDEN).into_owned() } else { text }
}
