//! The verb `run` runs a command.

use schemars::json_schema;
use serde_json::{Value, json};

use super::{Definition, Verb};
use crate::expr::{Expression, Scope, template};
use crate::format::fields::schema::described_by;
use crate::format::fields::{Field, Form, fields};
use crate::format::reader::Reader;
use crate::format::requirements::Visit;
use crate::support::error::InputError;
use crate::yaml::Node;

const RUN: Field<Run> =
    Field::new("run", "The command exits 0. It is a list of words, or a script for `sh -e`.");

fields! {
    /// The fields that may stand beside `run`.
    enum Fields {
        /// The command must exit with this status, in place of 0.
        const EXIT_CODE: u8 = "exitCode", within(0..=255);
        /// A CEL test on `stdout`, `stderr` and `exitCode`.
        const WHERE: Expression = "where";
    }
}

pub(crate) struct Run {
    /// The program and its arguments. There is always a program.
    pub words: Vec<String>,
    /// The status that it must exit with. It is `None` if the test alone judges that.
    pub exit_code: Option<u8>,
    pub test: Option<Expression>,
}

// A word arrives as it was typed, so it may look like a number, a boolean or, as `~` does, null.
described_by!(Run, {
    let script = json!({"type": ["string", "number", "boolean"], "pattern": r"(^|\n)\s*[^\s#]"});
    let word = json!({"type": ["string", "number", "boolean", "null"]});
    json_schema!({"anyOf": [script, {"type": "array", "minItems": 1, "items": word}]})
});

impl Definition for Run {
    const VERBS: &[Verb<Self>] =
        &[Verb { argument: RUN.key, fields: Form::of(&[Fields::KEYS]), read }];

    fn is_check(&self) -> bool {
        true
    }

    fn require(&self, step: &mut Visit) -> Result<(), InputError> {
        step.requirements.command(self.words.clone());
        Ok(())
    }
}

fn read(step: &Reader) -> Result<Run, InputError> {
    let test = step.expression(Fields::WHERE, &["stdout", "stderr", "exitCode"])?;
    let usual = (!test.as_ref().is_some_and(|test| test.uses("exitCode"))).then_some(0);
    let exit_code = step.value(Fields::EXIT_CODE)?.or(usual);
    Ok(Run { words: words(step.written(RUN), step.scope)?, exit_code, test })
}

/// Returns the program and its arguments, each as it was typed, so that `0755` is no number here.
fn words(written: &Node, scope: &Scope) -> Result<Vec<String>, InputError> {
    let empty = || written.at.error("the command is empty, so it checks nothing");
    if written.is_null() {
        return Err(empty());
    }
    let node = template::fill(&written.as_typed(), scope)?;
    let word = |node: &Node| match node.to_json() {
        Value::String(word) => Ok(word),
        value @ (Value::Number(_) | Value::Bool(_)) => Ok(value.to_string()),
        _ => Err(node.at.error("a command is a string, or a list of words")),
    };
    let words = match node.items() {
        Ok(words) => words.iter().map(word).collect::<Result<_, _>>()?,
        // Without -e, only the last line of a script could fail the step.
        Err(_) => vec!["sh".into(), "-ec".into(), word(&node)?],
    };
    match words.as_slice() {
        [] => Err(empty()),
        [program, ..] if program.trim().is_empty() => Err(empty()),
        [program, flags, script, ..] if runs_script(program, flags) && is_blank(script) => {
            Err(empty())
        }
        _ => Ok(words),
    }
}

/// Returns a remark on a line such as `! grep x`, whose status a shell ignores unless it is the last.
pub(crate) fn ignored_negation(words: &[String]) -> Option<String> {
    let [program, flags, script, ..] = words else { return None };
    let mut lines = Vec::from_iter(script.lines().map(str::trim).filter(|line| !is_blank(line)));
    lines.pop();
    let is_alone = |line: &&str| !["||", "&&", "\\"].iter().any(|it| line.contains(it));
    let line = lines.into_iter().filter(is_alone).find(|line| line.starts_with("! "))?;
    runs_script(program, flags).then(|| {
        format!("a shell goes on after `{line}` whatever it finds; end that line with `|| exit 1`")
    })
}

/// Whether a program with these flags is a shell that runs its next word as a script.
fn runs_script(program: &str, flags: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    ["sh", "bash", "dash", "zsh"].contains(&name)
        && flags.strip_prefix('-').is_some_and(|it| it.contains('c') && !it.starts_with('-'))
}

/// Whether a script holds nothing but comments.
pub(in crate::format) fn is_blank(script: &str) -> bool {
    script.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}
