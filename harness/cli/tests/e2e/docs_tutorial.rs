//! Follows the tutorial in a copy of its example.

use std::path::Path;
use std::process::Command;

use crate::support::{BIN, Outcome, Project, in_checkout};

/// Runs each command of a block. One that ends in `# fails` must exit 1, and any other 0.
fn run_commands(project: &Project, block: &str) -> String {
    let path = Path::new(BIN).parent().unwrap().display();
    let path = format!("{path}:{}", std::env::var("PATH").unwrap());
    let mut output = String::new();
    for line in block.replace("\\\n", "").lines() {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(project.path("backups")).env("PATH", &path);
        let outcome = Outcome::of(shell.env("KUBECONFIG", project.path("no-kubeconfig")));
        output = outcome.exits(line.ends_with("# fails").into()).to_string();
    }
    output
}

#[test]
#[ignore = "needs go"]
fn every_command_of_the_tutorial_does_what_the_page_says() {
    let project = Project::new().copying("examples/backups", "backups");
    let page = std::fs::read_to_string(in_checkout("docs/tutorial.md")).unwrap();
    let mut output = String::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => output = run_commands(&project, commands),
            ("text", shown) => {
                for part in shown.lines().flat_map(|line| line.split('…')) {
                    assert!(output.contains(part), "{part:?} is not in:\n{output}");
                }
            }
            ("yaml", file) => {
                let (name, content) = file.trim_start_matches("# ").split_once('\n').unwrap();
                let path = project.path("backups").join(name);
                match std::fs::read_to_string(&path) {
                    Ok(stored) => assert_eq!(stored, content, "the page differs from {name}"),
                    Err(_) => std::fs::write(path, content).unwrap(),
                }
            }
            (language, _) => panic!("a block of `{language}` would go unchecked"),
        }
    }
    assert!(output.contains("ok: 1 passed"), "{output}");
}
