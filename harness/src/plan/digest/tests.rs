use std::path::{Path, PathBuf};

use super::{Inventory, Sources};
use crate::plan::{Plan, Selection};

const OBJECT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

struct Checkout(tempfile::TempDir);

impl Checkout {
    fn of(files: &[(&str, &str)]) -> Self {
        let checkout = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| checkout.write(name, text));
        checkout
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn plan(&self) -> Plan {
        Plan::load(&Selection::of(self.path("s").display().to_string())).unwrap()
    }

    fn inventory(&self, whole_directories: bool) -> Inventory {
        Sources { whole_directories, ..self.plan().sources.remove(0) }.take()
    }

    fn system(&self) -> Inventory {
        Sources::of_system(self.plan().suites[0].suite.system.as_ref().unwrap()).take()
    }
}

#[test]
fn each_way_to_reach_a_file_puts_it_on_the_list() {
    let first = format!("{{create: {OBJECT}, as: made}}");
    for (step, file) in [
        ("expect: 'parts/${{ row.name }}/want.yaml'", "parts/one/want.yaml"),
        ("create: 'late/${{ made.metadata.name }}'", "late/a"),
        ("expect: '${{ \"../up/\" + row.name }}'", "../up/one"),
        ("expect: 'my want (1).yaml'", "my want (1).yaml"),
        ("{if: 'false', expect: .hidden}", ".hidden"),
        ("run: sh scripts/check", "scripts/check"),
        ("run: [cat, 'two words']", "two words"),
        ("run: cat '../two words'", "../two words"),
        ("run: kubectl apply -f ../manifests/", "../manifests/deep/a.yaml"),
        ("run: kubectl apply -f .", "any.yaml"),
        ("run: cat ../data/*.txt", "../data/a.txt"),
        ("run: cat ../data/$NAMESPACE/x", "../data/any/x"),
        ("run: sh ../tools/outer", "../tools/lib.sh"),
        ("run: kubectl apply -k ../overlay", "../base/a.yaml"),
    ] {
        let checkout = Checkout::of(&[
            (
                "s/c.case.yaml",
                &format!("rows: [{{name: one}}]\nsteps:\n- {first}\n- {step}\n- expect: {OBJECT}"),
            ),
            ("tools/outer", ". \"$(dirname \"$0\")/lib.sh\""),
            ("overlay/kustomization.yaml", "resources: [../base]"),
            ("unrelated.yaml", OBJECT),
            (&format!("s/{file}"), OBJECT),
        ]);
        let listed = checkout.inventory(false).contents.files;
        assert!(listed.contains_key(file), "{step}: {listed:?}");
        assert!(!listed.contains_key("../unrelated.yaml"), "{step}: {listed:?}");
    }
}

#[test]
fn what_lies_beside_counts_only_where_a_command_could_open_it() {
    let names = |step: &str| {
        let checkout = Checkout::of(&[
            ("s/suite.yaml", "system: system.yaml"),
            ("s/system.yaml", "{name: x, install: [{manifests: release.yaml}]}"),
            ("s/release.yaml", OBJECT),
            ("s/c.case.yaml", &format!("steps: [{step}]")),
            ("s/helper.py", ""),
            ("s/summary", "## Seaworthy: ok"),
            ("s/.git/config", ""),
            ("s/inner/suite.yaml", ""),
            ("s/target/CACHEDIR.TAG", ""),
        ]);
        Vec::from_iter(checkout.inventory(true).contents.files.into_keys())
    };
    assert_eq!(names(&format!("{{expect: {OBJECT}}}")), ["c.case.yaml", "suite.yaml"]);
    assert_eq!(
        names("{run: python3 -c 'import helper'}"),
        ["c.case.yaml", "helper.py", "suite.yaml"]
    );
}

#[test]
fn a_file_that_we_read_is_never_taken_for_one_that_the_run_wrote() {
    let checkout = Checkout::of(&[("s/c.case.yaml", "steps: [{run: date > out}]")]);
    let before = checkout.inventory(true);
    checkout.write("s/out", "");
    std::fs::remove_file(checkout.path("s/c.case.yaml")).unwrap();
    let after = before.after_run();
    assert_eq!(after.files, before.contents.files);
    assert!(after.files.contains_key("c.case.yaml"));
}

#[test]
fn a_system_is_the_same_in_another_directory_and_differs_in_any_of_its_parts() {
    let system = "name: x\nvalues: {v: 1}\ninstall: [{manifests: release}]\n\
        processes: [{name: p, command: [sh, ./op.sh], env: {A: b}}]";
    let differences = |edit: (&str, &str)| {
        let files = [
            ("s/suite.yaml", "system: ../x/system.yaml"),
            ("s/c.case.yaml", "steps: [{run: 'true'}]"),
            ("x/system.yaml", system),
            ("x/release/a.yaml", OBJECT),
            ("x/op.sh", "sleep 9"),
        ];
        let [ours, theirs] = [files.to_vec(), [&files[..], &[edit]].concat()]
            .map(|files| Checkout::of(&files).system().contents);
        Vec::from_iter(ours.differences(&theirs)).join(" ")
    };
    assert_eq!(differences(("x/notes", "")), "");
    assert_eq!(differences(("x/system.yaml", &format!("# Lines move.\n{system}"))), "");
    assert_eq!(
        differences(("x/system.yaml", &system.replace("v: 1", "v: 2"))),
        "system.yaml#values"
    );
    assert_eq!(
        differences(("x/system.yaml", &system.replace("A: b", "A: c"))),
        "system.yaml#processes"
    );
    assert_eq!(differences(("x/op.sh", "sleep 8")), "op.sh");
    assert_eq!(differences(("x/release/b.yaml", OBJECT)), "release/b.yaml");
}

#[test]
fn links_that_loop_end_the_search() {
    let checkout = Checkout::of(&[
        ("s/c.case.yaml", "steps: [{run: sh ../d/x}]"),
        ("d/x", "sh again/x; ls again/*.sh"),
    ]);
    std::os::unix::fs::symlink(Path::new("."), checkout.path("d/again")).unwrap();
    let files = checkout.inventory(true).contents.files;
    assert!(files.contains_key("../d/x") && files.len() < 5, "{files:?}");
}
