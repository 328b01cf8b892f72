use super::*;

const DEPLOYMENT: &str =
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: manager, namespace: widgets}\n";

fn load(system: &str, files: &[(&str, &str)]) -> Result<SystemSpec, String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, content) in [("system.yaml", system)].iter().chain(files) {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let prefix = format!("{}/", directory.path().display());
    SystemSpec::load(directory.path()).map_err(|error| error.to_string().replace(&prefix, ""))
}

#[test]
fn each_fault_is_refused_with_its_file_and_line() {
    let files = [
        ("good.yaml", DEPLOYMENT),
        ("nameless.yaml", "# first\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {}\n"),
        (
            "label.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {enabled: yes}\n",
        ),
        ("empty.yaml", "# nothing\n"),
        ("overlay/kustomization.yaml", "resources: []\n"),
    ];
    for (system, expected) in [
        ("instal: []", "system.yaml:2: unknown field `instal`; did you mean `install`?"),
        ("install:\n- manifests: gone.yaml", "system.yaml:3: cannot read `gone.yaml`"),
        ("install:\n- good.yaml", "system.yaml:3: an entry of `install` has one of"),
        ("install:\n- {manifests: good.yaml, kustomize: overlay}", "system.yaml:3: an entry of"),
        ("install:\n- manifests: nameless.yaml", "nameless.yaml:5: this object has no `name`"),
        ("install:\n- manifests: label.yaml", "label.yaml:5: `enabled` must be text"),
        ("install:\n- manifests: empty.yaml", "system.yaml:3: `empty.yaml` holds no object"),
        ("install:\n- manifests: overlay", "system.yaml:3: `overlay` has a kustomization"),
        ("install:\n- kustomize: good.yaml", "system.yaml:3: `good.yaml` is not a directory with"),
        ("install:\n- helm: {chart: overlay}", "system.yaml:3: `overlay` has no Chart.yaml"),
        ("install:\n- manifests: ${{ env.SEAWORTHY_UNSET }}/crds", "SEAWORTHY_UNSET"),
        ("install:\n- exclude: [{kind: Job}]", "system.yaml:3: an entry of `install` has one of"),
        (
            "install:\n- manifests: good.yaml\n  exclude: [{kind: deployment}]",
            "system.yaml:4: this entry has no deployment; did you mean `Deployment`?",
        ),
        (
            "install:\n- manifests: good.yaml\n  patches: [{target: {kind: Deployment, namespace: w}, merge: {}}]",
            "system.yaml:4: this entry has no Deployment in `w`; it has Deployment widgets/manager",
        ),
        (
            "install:\n- manifests: good.yaml\n  patches: [{target: {kind: Deployment}}]",
            "system.yaml:4: a patch has a `target`, and one of `merge` and `json`",
        ),
        (
            "install:\n- manifests: good.yaml\n  patches: [{target: {kind: Deployment}, json: [{op: remove, path: /spec}]}]",
            "system.yaml:4: cannot patch Deployment widgets/manager",
        ),
        (
            "install:\n- manifests: good.yaml\n  patches: [{target: {kind: Deployment}, merge: {metadata: 3}}]",
            "system.yaml:4: cannot patch Deployment widgets/manager",
        ),
        ("processes:\n- {name: a, command: [./gone]}", "system.yaml:3: there is no program"),
        (
            "processes:\n- {name: a, command: [sh]}\n- {name: a, command: [sh]}",
            "system.yaml:4: an earlier process",
        ),
        (
            "install: [manifests: good.yaml]\nprocesses:\n- {name: a, command: [sh], replaces: widgets/manger}",
            "system.yaml:4: `install` has no workload `widgets/manger`; did you mean `widgets/manager`?",
        ),
        ("processes:\n- {name: a, command: [' ']}", "system.yaml:3: the command must begin"),
        ("knownFailures:\n  a/b: {reason: old}", "system.yaml:3: missing field `at`"),
        ("knownFailures:\n  a/b: {at: '', reason: old}", "system.yaml:3: a known failure needs"),
    ] {
        let error = load(&format!("name: s\n{system}\n"), &files).unwrap_err();
        assert!(error.contains(expected), "{system}\n{error}");
    }
}

#[test]
fn a_directory_gives_its_manifests_in_order_and_lists_are_opened() {
    let list = r#"{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "${{ kept }}"}}]}"#;
    let files = [
        ("deploy/b.yml", DEPLOYMENT),
        ("deploy/a.json", list),
        ("deploy/README.md", "- x"),
        ("deploy/._b.yml", "\0"),
    ];
    let spec = load(
        "name: s\nvalues: {dir: deploy}\ninstall:\n- manifests: ${{ values.dir }}\nprocesses:\n",
        &files,
    )
    .unwrap();
    let names: Vec<_> =
        spec.install[0].read_already().unwrap().iter().map(|m| m.object.name()).collect();
    assert_eq!(names, ["${{ kept }}", "manager"]);
}

#[test]
fn a_process_gets_its_words_as_typed() {
    let process = "{name: a, command: [sh, 0755, 1.10, no, 8080], env: {A: 1e3, B: true}}";
    let process = &load(&format!("name: s\nprocesses: [{process}]"), &[]).unwrap().processes[0];
    assert_eq!(process.words(), ["sh", "0755", "1.10", "no", "8080"]);
    assert_eq!(process.env.values().collect::<Vec<_>>(), ["1e3", "true"]);
}

#[test]
fn known_failures_are_found_by_pattern() {
    let system = "name: s\nknownFailures:\n  w/resize/*: {at: a, reason: r}\n  w/resize/big: [{at: b, reason: r}, {at: c, reason: r}]\n";
    let spec = load(system, &[]).unwrap();
    let checks =
        |id| spec.known_failures(id).into_iter().map(|failure| failure.at).collect::<String>();
    assert_eq!(checks("w/resize/big"), "abc");
    assert_eq!(checks("w/resize/bigger"), "a");
    assert_eq!(checks("w/create/big"), "");
}
