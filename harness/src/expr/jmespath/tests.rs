//! Tests of results, refusals and the calls that reach the host.

use serde_json::{Value, json};

use super::{ClusterCall, Error, Host, Query};

/// A host with two bindings, which has made no call to the cluster yet.
pub(super) struct Fixture;

impl Host for Fixture {
    fn binding(&self, name: &str) -> Result<Value, Error> {
        match name {
            "client" => Ok(Value::Null),
            "namespace" => Ok("shop".into()),
            _ => Err(Error::Failed(format!("${name} is not defined"))),
        }
    }

    fn cluster(&self, call: ClusterCall) -> Result<Value, Error> {
        Err(Error::Pending(call))
    }

    fn metrics(&self, text: &str) -> Result<Value, Error> {
        Ok(json!([{ "metric": { "__name__": text } }]))
    }
}

fn search(text: &str) -> Result<Value, Error> {
    let data = json!({
        "name": "web",
        "count": 3,
        "sizes": [3, 1, 2],
        "at": "2021-01-02T15:04:05-07:00",
        "pods": [{ "name": "b", "restarts": 1, "ports": [80, 443] }, { "name": "a", "restarts": 0 }],
    });
    Query::parse(text).unwrap_or_else(|error| panic!("{text}: {error}")).search(&data, &Fixture)
}

#[test]
fn results_equal_those_of_go() {
    for line in include_str!("cases.txt").lines().filter(|line| !line.starts_with('#')) {
        let (text, expected) = line.split_once("  =>  ").unwrap();
        let expected = (expected != "error").then(|| serde_json::from_str(expected).unwrap());
        assert_eq!(search(text).ok(), expected, "{text}");
    }
}

#[test]
fn what_we_cannot_give_never_becomes_null() {
    for text in [
        "`1` / `0`",
        "to_number('inf')",
        "base64_decode('/w==')",
        "multiply('1n', `0.5`)",
        "time_parse('002', '123')",
        "time_parse('MST', 'GMT+3')",
        "pad_left('a', `1e12`)",
        "random('((a{1000}){1000}){1000}')",
        &vec!["[[[[[[[[@]]]]]]]]"; 40].join("|"),
    ] {
        assert!(matches!(search(&format!("({text})[]")), Err(Error::Failed(_))), "{text}");
    }
}

#[test]
fn bad_expressions_are_refused_with_a_reason() {
    for (text, reason) in [
        ("", "expected a value at the end"),
        ("a b", "unexpected text at \"b\""),
        ("a == 3", "needs backticks"),
        ("'é\\", "unclosed quote"),
        ("`a`", "not JSON"),
        ("a || lenght(@)", "unknown function `lenght`"),
        ("x509_decode(a)", "`x509_decode` is not supported"),
        ("trim(a)", "`trim` takes 2 arguments, not 1"),
        ("sort_by(a, b)", "expected `&`"),
        ("not_null(&a)", "expected a value"),
        (&"(".repeat(9999), "levels deep"),
        (&"a.[".repeat(9999), "levels deep"),
        (&"abs(".repeat(9999), "levels deep"),
        (&"a|".repeat(9999), "levels deep"),
        (&"a".repeat(300_000), "longer than"),
    ] {
        let error = Query::parse(text).unwrap_err().to_string();
        assert!(error.contains(reason), "{text:.20}: {error}");
    }
}

#[test]
fn the_deepest_expression_fits_the_stack() {
    let text = format!("{}@{}", "map(&".repeat(126), ", [@])".repeat(126));
    assert!(search(&text).is_ok());
}

#[test]
fn a_pending_call_passes_through_whatever_hides_errors() {
    let (api_version, kind) = (|| "v1".to_owned(), || "Pod".to_owned());
    let (namespace, name) = (|| "shop".to_owned(), || "web".to_owned());
    let list =
        |namespace| ClusterCall::List { api_version: api_version(), kind: kind(), namespace };
    for (text, call) in [
        ("x_k8s_list($client, 'v1', 'Pod').items[?a]", list(None)),
        ("x_k8s_list($client, 'v1', 'Pod', '').items[]", list(None)),
        ("x_k8s_list($client, 'v1', 'Pod', $namespace).*", list(Some(namespace()))),
        ("map(&x_k8s_server_version($client), sizes)[]", ClusterCall::ServerVersion),
        (
            "x_k8s_resource_exists($client, 'v1', 'Pod')",
            ClusterCall::ResourceExists { api_version: api_version(), kind: kind() },
        ),
        (
            "x_k8s_get($client, 'v1', 'Pod', $namespace, name)",
            ClusterCall::Get {
                api_version: api_version(),
                kind: kind(),
                namespace: namespace(),
                name: name(),
            },
        ),
        (
            "x_k8s_exists($client, 'v1', 'Pod', $namespace, name)",
            ClusterCall::Exists {
                api_version: api_version(),
                kind: kind(),
                namespace: namespace(),
                name: name(),
            },
        ),
    ] {
        assert_eq!(search(text), Err(Error::Pending(call)), "{text}");
    }
}

#[test]
fn the_host_and_the_environment_are_read() {
    assert_eq!(search("x_metrics_decode('up')[0].metric.__name__"), Ok(json!("up")));
    assert_eq!(
        search("x_k8s_server_version($no)"),
        Err(Error::Failed("$no is not defined".into()))
    );
    assert_eq!(search("[env('PATH'), env('=')]"), Ok(json!([std::env::var("PATH").unwrap(), ""])));
}

#[test]
fn a_query_knows_what_it_reads() {
    for (text, constant, volatile) in [
        ("`1` < `2`", true, false),
        ("map(&a, `[]`)[?b].c | @", true, false),
        ("let $a = 'x' in $a", true, false),
        ("let $a = $a in $a", false, false),
        ("`[]`[?$a]", false, false),
        ("'a' == length(@)", false, false),
        ("[0]", false, false),
        ("env('A')", false, false),
        ("map(&time_now(), `[]`)", false, true),
        ("random('a')", false, true),
        ("a[?x_k8s_server_version('')]", false, true),
    ] {
        let query = Query::parse(text).unwrap();
        let found = (query.is_constant(), query.is_volatile());
        assert_eq!(found, (constant, volatile), "{text}");
    }
}
