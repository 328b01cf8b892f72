//! No row is left out in silence.

use crate::engine::project;
use crate::support::Kept;

const TABLE: &str = "rows: [{name: first}, {name: second}]\nsteps: [{run: 'true'}]";

#[test]
fn each_filter_that_selects_nothing_is_refused_with_a_hint() {
    let project = project(TABLE);
    for command in ["run", "certify", "explore", "check", "list"] {
        (project.seaworthy(&[command, "s", "--filter=first", "--filter=secnod"]).exits(2))
            .says("--filter `secnod` selects none of the 2 row(s); did you mean `second`?");
    }
    for (filter, hint) in
        [("s/c.case.yaml", "did you mean `s/c`"), ("zz*", "looks like `s/c/first`")]
    {
        project.seaworthy(&["list", "s", "--filter", filter]).exits(0).says(hint);
    }
    // The filter's row may be in another shard.
    let empty = project.seaworthy(&["run", "s", "--filter=first", "--shard=2/2"]);
    empty.exits(3).says("--shard 2/2 holds none of the 1 row(s)");
}

#[test]
fn a_row_that_keep_has_stopped_is_named() {
    let project = project("steps: [{run: 'false'}]")
        .file("s/later.case.yaml", "alone: true\nsteps: [{run: 'true'}]");
    let cluster = Kept::up();
    (project.run(&["s", "--keep", "--cluster", &cluster.name]).exits(1))
        .says("inconclusive  s/later: not run: --keep stops at the first failure, which was s/c");
}
