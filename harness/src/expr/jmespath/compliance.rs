//! Runs the JMESPath Community compliance tests, which are not kept in this repository.

use serde_json::Value;

use super::Query;
use super::tests::Fixture;
use super::value::map_numbers;

/// Chainsaw has no `?:`, no root and no literals of the old form, and nor do we.
const FILES_LEFT_OUT: [&str; 3] = ["legacy-literal.json", "root_node.json", "ternary.json"];
/// Chainsaw has Kyverno's functions under these names.
const REPLACED: [&str; 5] = ["items", "replace", "split", "sum", "trim"];
/// Go ignores whatever is projected from the slice of a string.
const AFTER_STRING_SLICE: &str = "'[:].";

fn calls_replaced(expression: &str) -> bool {
    let mut words = expression.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| word.strip_suffix('(').is_some_and(|name| REPLACED.contains(&name)))
}

fn passes(expression: &str, given: &Value, case: &Value) -> bool {
    let query = Query::parse(expression).ok();
    let result = query.as_ref().and_then(|query| query.search(given, &Fixture).ok());
    match case.get("result") {
        _ if case.get("error").is_some() => result.is_none(),
        Some(expected) => result.as_ref() == Some(expected),
        None => query.is_some(),
    }
}

#[test]
#[ignore = "needs JMESPATH_TESTS, the tests directory of jmespath-community/jmespath.test"]
fn the_community_suite_passes() {
    let directory = std::env::var("JMESPATH_TESTS").expect("JMESPATH_TESTS names a directory");
    let (mut passed, mut excused, mut failed) = (0, 0, Vec::new());
    for entry in walkdir::WalkDir::new(directory) {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy();
        if !name.ends_with(".json") {
            continue;
        }
        let mut groups = serde_json::from_slice(&std::fs::read(entry.path()).unwrap()).unwrap();
        // The specification has one type of number, which in Go is the float.
        map_numbers(&mut groups, &|number| number.into());
        for group in groups.as_array().unwrap() {
            for case in group["cases"].as_array().unwrap() {
                let expression = case["expression"].as_str().unwrap();
                if passes(expression, &group["given"], case) {
                    passed += 1;
                } else if FILES_LEFT_OUT.contains(&&*name)
                    || calls_replaced(expression)
                    || expression.contains(AFTER_STRING_SLICE)
                {
                    excused += 1;
                } else {
                    failed.push(format!("{name}: {case}"));
                }
            }
        }
    }
    println!("{passed} passed, and {excused} failed where Chainsaw departs from the specification");
    assert!(failed.is_empty(), "{}", failed.join("\n"));
    assert!(passed > 0, "no case was found");
}
