//! Tests of the manual: its command reference is the help of the commands, and its links lead
//! somewhere.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use snapbox::data::DataFormat;

use crate::support::{Outcome, Project, in_checkout};

const INTRODUCTION: &str = "# Command reference

This page has the help of each command, as `seaworthy COMMAND -h` prints it. It is generated from the program, as [CONTRIBUTING.md](../CONTRIBUTING.md#what-guards-a-release) describes. [reports.md](reports.md#exit-codes) explains the exit codes.
";

/// The help shows the values of variables, so none is set.
fn help(command: &[&str]) -> String {
    let project = Project::new();
    let help = Outcome::of(project.command(command).arg("-h").env_clear());
    help.exits(0).stdout.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_command_reference_is_the_help_of_every_command() {
    let overview = help(&[]);
    let mut page = format!("{INTRODUCTION}\n```text\n{overview}\n```\n");
    let table = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    for name in table.map_while(|line| line.split_whitespace().next()).filter(|it| *it != "help") {
        write!(page, "\n## `{name}`\n\n```text\n{}\n```\n", help(&[name])).unwrap();
    }
    let stored = snapbox::Data::read_from(&in_checkout("docs/commands.md"), Some(DataFormat::Text));
    snapbox::assert_data_eq!(page, stored.raw());
}

/// Returns a page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// Returns the anchors that GitHub gives to the headings of a page.
fn anchors(page: &Path) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let files = ["", "docs", "docs/suites"].map(|dir| fs::read_dir(in_checkout(dir)).unwrap());
    let files = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    let (mut links, mut broken) = (0, Vec::new());
    for page in files.filter(|file| file.extension().is_some_and(|it| it == "md")) {
        for rest in prose(&page).split("](").skip(1).filter(|it| !it.starts_with("https://")) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(anchor) {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links, these are broken: {broken:#?}");
}
