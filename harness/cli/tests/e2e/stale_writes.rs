//! The steps `staleRestart`, `conflict` and `request` with `settled`, as a user writes them.

use crate::clusters::exclusive;
use crate::failover::web_app_table;
use crate::support::Outcome;

fn run(system: &str, before: &str, cases: &str) -> Outcome {
    let app = "apiVersion: reference.seaworthy.dev/v1, kind: WebApp, metadata: {name: a}";
    let project = web_app_table(before, &cases.replace("APP,", &format!("{app},")));
    project.run(&["s", "--system", system, "--cluster", &exclusive().name])
}

const CREATED: &str = "  - create: {apiVersion: reference.seaworthy.dev/v1, kind: WebApp, metadata: {name: a}, spec: {greeting: hello}}
  - expect: {CM, metadata: {name: a}}";

#[test]
fn a_conflict_is_the_servers_own_and_a_stale_view_repeats_a_write() {
    let cases = "
passed-conflict:
  - conflict: {resource: configmaps}
  - patch: {APP, spec: {greeting: welcome}}
  - expect: {CM, metadata: {name: a}, data: {greeting: welcome}}
    where: '!(\"seaworthy.dev/conflict\" in object.metadata.labels)'
  - request: {verb: update, resource: configmaps, code: 409}
inconclusive-nothing-to-conflict:
  - conflict: {resource: configmaps}
passed-stale:
  - request: {verb: create, resource: configmaps, code: 201}
  - {staleRestart: {verb: create, resource: configmaps, untilQuiet: 300ms}, as: restart}
  - request: {verb: create, resource: configmaps, code: 409, since: restart}
  - request: {settled: 100ms}
passed-only-the-input-is-stale:
  - request: {verb: create, resource: configmaps, code: 201}
  - staleRestart: {verb: create, resource: configmaps, only: webapps, untilQuiet: 300ms}
  - request: {verb: create, resource: configmaps, count: 1}
inconclusive-never-listed:
  - staleRestart: {verb: create, resource: configmaps, only: pods, untilQuiet: 100ms}
inconclusive-no-such-request:
  - staleRestart: {verb: delete, resource: configmaps}
";
    run("greetings", CREATED, cases).verdicts_as_named().says("that names a `resourceVersion`");
}

#[test]
#[ignore = "slow"]
fn a_system_that_lists_afresh_passes_a_stale_restart_with_a_remark() {
    let cases =
        "passed:\n  - staleRestart: {verb: create, resource: configmaps, untilQuiet: 100ms}";
    run("web-apps", CREATED, cases).exits(0).says("asked only for current lists");
    for (step, refusal) in [
        ("conflict: {verb: create, resource: configmaps}", "only `update` and `patch`"),
        ("request: {settled: 0s}", "could not fail"),
        ("staleRestart: {resource: configmaps, untilQuite: 1s}", "did you mean `untilQuiet`?"),
    ] {
        run("web-apps", CREATED, &format!("a:\n  - {step}")).exits(2).says(refusal);
    }
}
