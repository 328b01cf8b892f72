use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::index::Index;
use super::{HIDDEN, learn, scrub, scrub_object};
use crate::support::exec::shell_line;

fn knowing(values: &[&str]) -> Index {
    let mut index = Index::default();
    values.iter().for_each(|value| index.add(value));
    index
}

#[test]
fn a_value_is_hidden_however_it_is_quoted_or_encoded() {
    for value in ["Zq9'uo$te", "Zq9^ca!ret", "Zq9\"\\x y", "Zq9<a&b>é", "Zq9\tline\nnext"] {
        let index = knowing(&[value]);
        let once = shell_line(["test", &format!("--password={value}")]);
        let printed = [
            value.to_owned(),
            shell_line(["sh", "-c", &once]),
            format!("{once:?}"),
            once,
            json!(json!(value).to_string()).to_string(),
            json!(value)
                .to_string()
                .replace('<', r"\u003c")
                .replace('>', r"\u003e")
                .replace('&', r"\u0026"),
            value.replace('\'', "''"),
            value.to_lowercase(),
            form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        ];
        for text in printed {
            let scrubbed = index.scrub(&text);
            assert!(scrubbed.contains(HIDDEN) && !scrubbed.contains("q9"), "{text} -> {scrubbed}");
        }
        let wrapped = ["", "u:", "us:", "use:"].map(|user| format!("{user}{value}\n"));
        let encoded = wrapped.into_iter().map(|text| BASE64_STANDARD.encode(text));
        for text in encoded.chain([hex::encode(value), format!("{:?}", value.as_bytes())]) {
            assert!(index.scrub(&text).contains(HIDDEN), "{text}");
        }
    }
}

#[test]
fn only_the_value_is_hidden() {
    let mut index = knowing(&["true", "postgres", "data", "secret", "5432", "abc-123", "123-xyz"]);
    index.add(r#"{"auths": {"registry": {"password": "inner-one"}}}"#);
    index.add("db://app:inner-two@host/db");
    index.spare(["s/postgres/abc-123"]);
    for whole in [
        "immutable: true",
        "metadata postgresql 154321",
        "s/postgres/abc-123: blocked",
        "s/postgres.case.yaml:3: no such kind",
        "<secret>",
        "kubectl create configmap c --from-literal=k=plain",
    ] {
        assert_eq!(index.scrub(whole), whole);
    }
    for (text, scrubbed) in [
        ("user=postgres -ppostgres :5432", "user=<secret> -p<secret> :<secret>"),
        ("abc-123-xyz", "<secret>"),
        ("inner-one inner-two", "<secret> <secret>"),
        (
            "k create secret generic g --from-literal=k=new; ls",
            "k create <secret> generic g --from-literal=k=<secret>; ls",
        ),
    ] {
        assert_eq!(index.scrub(text), scrubbed);
    }
}

#[test]
fn no_mix_of_quotes_keeps_a_value_or_nests_the_mark() {
    let index = knowing(&["é'é\"é", "a\"'b", "secret", "aaaa", "\\\\\\\\"]);
    let pieces = ["é", "'", "\"", "\\", "a", "b", "secret", "<", ">", " ", "\n"];
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..2000 {
        let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let once = index.scrub(&text);
        assert!(!once.contains("é'é\"é") && !once.contains("a\"'b"), "{text:?} -> {once:?}");
        assert!(!index.scrub(&once).contains("<<secret>>") || once.contains("<<secret>>"));
    }
}

#[test]
fn an_object_keeps_its_shape_and_a_secret_its_annotations() {
    let applied = json!({"stringData": {"k": "unit-earlier"}}).to_string();
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"annotations": {"release": "one", super::LAST_APPLIED: applied}},
        "stringData": {"a": "unit-one", "b": "unit-two", "c": 918273645, "d": "x"}});
    learn(&secret);
    assert_eq!(scrub("unit-earlier 9.18273645e+08"), "<secret> <secret>");
    scrub_object(&mut secret);
    assert_eq!(
        secret["metadata"]["annotations"],
        json!({"release": "one", super::LAST_APPLIED: HIDDEN})
    );
    assert_eq!(secret["stringData"]["d"], HIDDEN);

    let mut other = json!({"spec": {"pin": 918273645, "unit-one": true, "unit-two": 1}});
    scrub_object(&mut other);
    assert_eq!(other, json!({"spec": {"pin": HIDDEN, HIDDEN: true, "<secret> 3": 1}}));
}
