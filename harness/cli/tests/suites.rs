//! Each row of each built-in suite, on its reference system.

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    // The reference systems run from this same binary.
    if let [_, command, name] = std::env::args().collect::<Vec<_>>().as_slice()
        && command == "reference"
    {
        return seaworthy_fixtures::main(name);
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut selection = seaworthy::Selection::default();
    selection.built_in_suites = Some(root.join("suites/suites"));
    selection.built_in_systems = Some(root.join("fixtures/systems"));
    seaworthy::test_main(selection)
}
