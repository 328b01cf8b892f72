//! A program that was written against the first release. It names every public item of the
//! libraries with its full signature, so it stops compiling if one of them changes.
//!
//! Add to it when the API grows, and never edit what is here.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use include_dir::Dir;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::serde::Serialize;
use k8s_openapi::serde::de::DeserializeOwned;
use seaworthy::{Case, Conclusion, Hold, Selection, Step, Test};
use serde_json::{Value, json};

/// Each function is checked for every type that its bounds allow, so no bound can become stricter.
#[expect(dead_code, reason = "the compiler checks these, and calling them would need a cluster")]
mod signatures {
    use super::*;

    fn entry_points() {
        let _: fn(Selection) -> ExitCode = seaworthy::test_main;
        let _: fn(&str) -> ExitCode = seaworthy_fixtures::main;
    }

    fn selection(path: impl Into<String>, system: impl Into<String>) -> Selection {
        let _: fn(Selection, Test) -> Selection = Selection::test;
        let mut selection = Selection::of(path).system(system);
        let _: &mut Option<PathBuf> = &mut selection.built_in_suites;
        let _: &mut Option<PathBuf> = &mut selection.built_in_systems;
        selection
    }

    fn test<F>(name: impl Into<String>, body: impl Fn(Case) -> F + Send + Sync + 'static) -> Test
    where
        F: Future<Output: Conclusion> + Send + 'static,
    {
        let _: fn(Test) -> Test = Test::alone;
        let _: fn(Test, Duration) -> Test = Test::timeout;
        let _: fn(Test, &str, &str) -> Test = Test::watching;
        let _: fn(Test, &str, Value) -> Test = Test::field;
        Test::new::<F>(name, body)
    }

    fn conclusions<E: Display>() {
        fn concludes<T: Conclusion>() {}
        concludes::<()>();
        concludes::<Result<(), E>>();
    }

    fn case<K: Serialize + DeserializeOwned, S: Serialize>() {
        let _: fn(&Case) -> &str = Case::namespace;
        let _: fn(&Case) -> kube::Client = Case::client;
        let _: fn(&Case) -> &Path = Case::kubeconfig;
        let _: [fn(&Case, &K) -> Step<K>; 4] =
            [Case::create::<K>, Case::apply::<K>, Case::expect::<K>, Case::seen::<K>];
        let _: [fn(&Case, &S) -> Step<()>; 3] = [Case::patch, Case::delete, Case::absent];
        let _: fn(&Case, Value) -> Step<Value> = Case::step;
    }

    /// The future does not borrow the case.
    fn hold(case: &Case, rule: Value) -> Pin<Box<dyn Future<Output = Hold> + Send + 'static>> {
        let _: fn(&Hold) -> Step<()> = Hold::caught;
        let _: fn(Hold) -> Step<()> = Hold::release;
        let _: fn(Hold, u16) -> Step<()> = Hold::fail;
        Box::pin(case.hold(rule))
    }

    fn step<T>() {
        let _: fn(Step<T>, Duration) -> Step<T> = Step::timeout;
        let _: fn(Step<T>, Duration) -> Step<T> = Step::lasting;
        let _: fn(Step<T>, &str) -> Step<T> = Step::named;
        let _: fn(Step<T>, &str) -> Step<T> = Step::such_that;
        let _: fn(Step<T>) -> Step<T> = Step::stays;
        let _: fn(Step<T>, usize) -> Step<Vec<T>> = Step::count;
        let _: fn(Step<T>, &str, &str) -> Step<()> = Step::rejected;
    }

    fn awaited<T: DeserializeOwned + Send + 'static>(
        step: Step<T>,
    ) -> Pin<Box<dyn Future<Output = T> + Send + 'static>> {
        step.into_future()
    }

    fn covariant<'a>(step: Step<&'static str>) -> Step<&'a str> {
        step
    }

    fn traits<T: Debug>() {
        fn common<T: Debug + Send + Sync + Unpin>() {}
        fn cloned<T: Clone + 'static>() {}
        fn unwinds<T: UnwindSafe + RefUnwindSafe + 'static>() {}
        fn flags<T: Default + Args + FromArgMatches>() {}
        common::<(Case, Hold, Selection, Test)>();
        common::<(Step<T>, Step<Rc<()>>)>();
        cloned::<(Case, Selection, Test)>();
        unwinds::<Hold>();
        flags::<Selection>();
    }
}

async fn a_users_test(case: Case) -> Result<(), kube::Error> {
    let map: ConfigMap = case.create(&ConfigMap::default()).named("made").await;
    let hold = tokio::spawn(case.hold(json!({"resource": "pods"}))).await.unwrap();
    hold.caught().timeout(Duration::from_secs(1)).await;
    hold.fail(500).await;
    let _: Vec<ConfigMap> = case.expect(&map).such_that("has(object.data)").count(1).await;
    kube::Api::<ConfigMap>::namespaced(case.client(), case.namespace()).get("m").await.map(drop)
}

#[test]
fn a_selection_holds_its_path_its_system_and_its_tests() {
    let test = Test::new("first", a_users_test).alone().watching("v1", "ConfigMap");
    let selection = Selection::of("e2e").system("operator.yaml").test(test);
    let text = format!("{selection:?}");
    for part in ["\"e2e\"", "\"operator.yaml\"", "\"first\""] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn a_selection_takes_the_released_flags_in_a_users_own_command() {
    let command = Selection::augment_args(clap::Command::new("user"));
    let line = "user e2e --system s --defect d --filter f --shard 1/2 --balance b.json";
    let matches = command.try_get_matches_from(line.split(' ')).unwrap();
    let text = format!("{:?}", Selection::from_arg_matches(&matches).unwrap());
    assert!(text.contains("\"b.json\""), "{text}");
}

#[test]
fn the_released_suites_systems_and_node_files_are_embedded() {
    let suites: &'static Dir<'static> = &seaworthy_suites::SUITES;
    for name in [
        "csi-status",
        "podtemplate-timing",
        "quota-backoff",
        "serverless-fuse",
        "webhook-readiness",
    ] {
        assert!(suites.contains(format!("{name}/suite.yaml")), "{name}");
    }
    let systems: &'static Dir<'static> = &seaworthy_fixtures::SYSTEMS;
    for name in ["dispatcher", "fuse-injector", "image-jobs", "queue-admission", "scheduler"] {
        assert!(systems.contains(format!("{name}/system.yaml")), "{name}");
    }
    let files: Vec<(&'static Path, &'static [u8])> = seaworthy_fixtures::node_files();
    assert!(!files.is_empty() && files.is_sorted());
}
