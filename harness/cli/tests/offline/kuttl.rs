//! The parts of KUTTL that are refused.

use crate::kuttl_files::{map, own, step};
use crate::support::Project;

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let in_test = [
        ("00-a.yaml", step("kubeconfig: other"), "00-a.yaml:3: `kubeconfig` is not supported"),
        ("00-a.yaml", step("apply: ['https://example.com/a']"), "00-a.yaml:3: a URL is not"),
        ("00-a.yaml", step("assert: [lost.yaml]"), "00-a.yaml:3: there is no"),
        ("00-a.yaml", step("commands: [{command: a, script: b}]"), "either `command` or `script`"),
        ("00-a.yaml", own("TestAssert", ""), "00-a.yaml:1: a TestAssert has no meaning here"),
        ("00-assert.yaml", own("TestAssert", "assertAll: [{celExpr: x}]"), "unknown variable `x`"),
        ("00-assert.yaml", own("TestAssert", "timeout: -1"), "`timeout` is negative"),
    ];
    for (name, content, message) in in_test {
        let project = Project::new()
            .file(&format!("e2e/bad/{name}"), content)
            .file("e2e/good/00-map.yaml", map("m", ""));
        project.seaworthy(&["check", "e2e"]).exits(2).says(message);
        project.seaworthy(&["list", "e2e", "--filter", "good"]).exits(0).says("e2e/good");
    }
    for (suite, message) in [
        ("testDirs: [e2e]\nstartKIND: true\nkindConfig: k.yaml", ":5: `kindConfig` is not"),
        ("testDirs: ['https://example.com/t.tgz']", ":3: a URL is not supported"),
    ] {
        let project = Project::new().file("suite.yml", own("TestSuite", suite));
        project.seaworthy(&["check", "suite.yml"]).exits(2).says(message);
    }
}

#[test]
fn with_config_the_arguments_take_the_place_of_test_dirs() {
    for (dirs, message) in [("", "no `testDirs`"), ("testDirs: [generated]", "generate it first")] {
        let project = Project::new()
            .file("suite.yml", own("TestSuite", &format!("ignoreFiles: ['*.gotmpl.yaml']\n{dirs}")))
            .file("e2e/t/00-a.gotmpl.yaml", "{{")
            .file("e2e/t/00-map.yaml", map("m", ""));
        project.seaworthy(&["check", "suite.yml"]).exits(2).says(message).says("with --config");
        project.seaworthy(&["check", "e2e"]).exits(2).says("in this Go template");
        project.seaworthy(&["list", "e2e", "--config", "suite.yml"]).exits(0).says("e2e/t");
        let other = project.seaworthy(&["list", "e2e", "--config", "e2e/t/00-map.yaml"]);
        other.exits(2).says("there is no `kind: TestSuite`");
    }
}

#[test]
fn a_template_that_cannot_mean_what_it_says_is_refused() {
    let templates = [
        ("{{ .Vars.name }}", "prints <no value>; set `name` with --template-var"),
        ("{{ .Vars.map.other }}", "prints <no value>; set `other`"),
        ("{{ index .Vars \"name\" }}", "prints <no value>; set the variable"),
        ("{{ .Namespce | quote }}", "a template has no `.Namespce`"),
        ("{{ if .vars }}a{{ end }}b", "a template has no `.vars`"),
        ("{{ randAlpha 3 }}", "the function `randAlpha` is not supported"),
        ("{{ if }}", "00-errors.gotmpl.yaml:3: in this Go template"),
        ("{{ upper .Vars.number }}", "expected string"),
        ("{{ hasKey .Vars.number \"a\" }}", "expected map"),
        ("{{ b64dec \"*\" }}", "b64dec needs a text in base64"),
        ("{{ range 200000 }}{{ end }}", "more than the limit of 100000 turns"),
    ];
    for (name, message) in templates {
        let project = Project::new().file("e2e/t/00-errors.gotmpl.yaml", map(name, ""));
        let checked = project.seaworthy(&["check", "e2e", "--template-var=number=1,map={a: b}"]);
        checked.exits(2).says("00-errors.gotmpl.yaml").says(message);
    }
}

#[test]
fn a_variable_that_cannot_be_read_or_used_is_refused() {
    let project = Project::new()
        .file("e2e/t/00-map.yaml", map("m", ""))
        .file("own/a.case.yaml", "steps: [{expect: {apiVersion: v1, kind: Pod}}]");
    for (path, flag, message) in [
        ("e2e", "a", "is not NAME=VALUE"),
        ("e2e", "a=1,b,c=2", "is not NAME=VALUE"),
        ("e2e", "a=[", "is not YAML"),
        ("e2e", "\"a=[1,2]\",b=1", "give each its own flag"),
        ("own", "a=1", "--template-var is for KUTTL tests, and there are none"),
    ] {
        project.seaworthy(&["check", path, "--template-var", flag]).exits(2).says(message);
    }
}
