//! A user's test binary whose test acts on a system. `old.yaml` and `new.yaml` are in its directory.

use std::process::ExitCode;

use seaworthy::{Case, Selection, Test};
use serde_json::json;

pub fn main() -> ExitCode {
    let test = Test::new("lifecycle", lifecycle).alone();
    let test = test.field("finally", json!([{"run": "touch finally-ran"}]));
    seaworthy::test_main(Selection::of("s").test(test))
}

async fn lifecycle(case: Case) {
    let version = json!({"http": {"process": "web", "port": 8080, "path": "/version"}});
    assert_eq!(case.step(version.clone()).await["body"], "old");
    case.step(json!({"stop": "web", "signal": "KILL"})).await;
    case.step(json!({"start": "web"})).await;
    case.step(json!({"upgrade": std::path::absolute("new.yaml").unwrap()})).await;
    assert_eq!(case.step(version).await["body"], "new");

    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    case.step(json!({"create": map, "user": "ann", "rejected": {"code": 403}})).await;
}
