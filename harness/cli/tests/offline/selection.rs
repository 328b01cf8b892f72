//! Filters and shards choose rows, and leave none out in silence.

use crate::cases::project;

const TABLE: &str = "rows: [{name: first}, {name: second}]\nsteps: [{run: 'true'}]";

#[test]
fn filters_and_shards_choose_rows() {
    let cases = project("rows: [{name: a}, {name: a-2}, {name: b}]\nsteps: [{run: 'true'}]");
    let list = |args: &[&str]| {
        cases.seaworthy(&[&["list", "s"], args].concat()).exits(0).stdout.replace('\n', " ")
    };
    assert_eq!(list(&["--filter", "s/c/a"]), "s/c/a ");
    assert_eq!(list(&["--filter", "*/a*"]), "s/c/a s/c/a-2 ");
    assert_eq!(list(&["--filter=-2", "--filter", "c/b"]), "s/c/a-2 s/c/b ");
    assert_eq!(
        [list(&["--shard", "1/2"]), list(&["--shard", "2/2"])],
        ["s/c/a s/c/b ", "s/c/a-2 "]
    );
}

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
