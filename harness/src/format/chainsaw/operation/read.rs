//! Reads operations and bindings.

use std::collections::BTreeMap;

use serde_json::{Map, json};

use super::{Action, Binding, Expectation, Kubectl, Operation, Program, Run, Write, WriteVerb};
use crate::expr::chainsaw::Compiler;
use crate::format::chainsaw::{Document, Options, Source};
use crate::format::foreign::Fields;
use crate::format::foreign::with_floats;
use crate::support::error::InputError;
use crate::yaml::Node;

/// The fields of every operation but `sleep`.
pub(super) const COMMON: &str = "cluster clusters timeout";
const OF_OBJECTS: &str = "bindings file template";
const OF_WRITES: &str = "resource dryRun expect outputs";
const OF_RUNS: &str = "bindings check env skipLogOutput skipCommandOutput outputs workDir";

/// The list that an operation is in.
#[derive(Clone, Copy)]
pub(in crate::format::chainsaw) enum List {
    Try,
    /// `catch`, `finally` or `cleanup`.
    Afterwards,
}

impl List {
    /// Returns the operations that the list allows, and the other fields of its entries.
    fn fields(self) -> (&'static str, &'static str) {
        match self {
            Self::Try => (
                "apply assert command create delete describe error events get patch podLogs proxy \
                 script sleep update wait",
                "description compiler continueOnError",
            ),
            Self::Afterwards => (
                "command delete describe events get podLogs script sleep wait",
                "description compiler",
            ),
        }
    }

    pub fn read(self, nodes: &[Node], mut options: Options) -> Result<Vec<Operation>, InputError> {
        let (verbs, others) = self.fields();
        let operations = nodes.iter().map(|node| {
            let entry = Fields::only(node, &[verbs, others])?;
            // As in Chainsaw, an entry's `compiler` holds for the later entries too.
            options = options.with(entry)?;
            let mut given = verbs.split_whitespace().filter_map(|it| Some((it, entry.get(it)?)));
            match (given.next(), given.next()) {
                (Some((verb, node)), None) => Operation::read(verb, node, entry, options),
                (Some((first, _)), Some((second, node))) => Err(node.at.error(format_args!(
                    "`{first}` and `{second}` are in one entry; start each with its own `-`"
                ))),
                (None, _) => Err(node.at.error("this entry has no operation")),
            }
        });
        operations.collect()
    }
}

impl Operation {
    fn read(
        verb: &'static str,
        node: &Node,
        entry: Fields,
        options: Options,
    ) -> Result<Self, InputError> {
        let only = |own: &[&str]| Fields::only(node, &[own, &[COMMON]].concat());
        let (timeouts, compiler) = (options.timeouts, options.compiler);
        let write = |verb, more| {
            let fields = only(&[OF_OBJECTS, OF_WRITES, more])?;
            let write = Write {
                verb,
                is_dry_run: fields.value("dryRun")?,
                subresource: fields.text("subresource")?,
                expect: expectations(fields)?,
            };
            Ok::<_, InputError>((Action::Write(source(fields, "resource")?, write), timeouts.apply))
        };
        let tree = || {
            Ok::<_, InputError>(match source(only(&[OF_OBJECTS, "resource"])?, "resource")? {
                Source::Inline(Document { at, value }) => {
                    Source::Inline(Document { at, value: with_floats(value) })
                }
                file => file,
            })
        };
        let (action, timeout) = match verb {
            "apply" => write(WriteVerb::Apply, "")?,
            "create" => write(WriteVerb::Create, "")?,
            "patch" => write(WriteVerb::Patch, "subresource")?,
            "update" => write(WriteVerb::Update, "")?,
            "assert" => (Action::Assert(tree()?), timeouts.assert),
            "error" => (Action::Error(tree()?), timeouts.error),
            "delete" => {
                let fields = only(&[OF_OBJECTS, "ref expect deletionPropagationPolicy"])?;
                (Action::Delete(deleted(fields)?, expectations(fields)?), timeouts.delete)
            }
            "command" => {
                let fields = only(&[OF_RUNS, "entrypoint args"])?;
                let entrypoint = fields.required_text("entrypoint")?;
                let program = Program::Command { entrypoint, args: fields.value("args")? };
                (Action::Run(run(program, fields, compiler)?), timeouts.exec)
            }
            "script" => {
                let fields = only(&[OF_RUNS, "content shell shellArgs"])?;
                (Action::Run(run(script(fields)?, fields, compiler)?), timeouts.exec)
            }
            "sleep" => {
                let fields = Fields::only(node, &["duration"])?;
                fields.required("duration")?;
                (Action::Sleep(fields.duration("duration")?.unwrap_or_default()), timeouts.exec)
            }
            _ => (Action::Kubectl(Kubectl::read(verb, node)?), timeouts.exec),
        };
        let fields = Fields(node);
        Ok(Self {
            at: entry.0.at.clone(),
            verb,
            options: options.with(fields)?,
            timeout: fields.duration("timeout")?.unwrap_or(timeout),
            continues_on_error: entry.value("continueOnError")?,
            bindings: Binding::list(fields, "bindings", compiler)?,
            outputs: Binding::list(fields, "outputs", compiler)?,
            action,
        })
    }
}

fn source(fields: Fields, inline: &str) -> Result<Source, InputError> {
    fields.refuse_both("file", inline)?;
    match (fields.get(inline), fields.text("file")?) {
        (Some(node), _) => Document::of(node).map(Source::Inline),
        (None, Some(file)) => Ok(Source::File(file)),
        (None, None) => {
            Err(fields.0.at.error(format_args!("`file` or `{inline}` is missing here")))
        }
    }
}

/// Reads what a `delete` names. Its `ref` becomes an object that only selects.
fn deleted(fields: Fields) -> Result<Source, InputError> {
    let source = source(fields, "ref")?;
    let Some(node) = fields.get("ref") else { return Ok(source) };
    let reference = Fields::only(node, &["apiVersion kind namespace name labels"])?;
    let value = json!({
        "apiVersion": reference.required_text("apiVersion")?,
        "kind": reference.required_text("kind")?,
        "metadata": {
            "namespace": reference.text("namespace")?,
            "name": reference.text("name")?,
            "labels": reference.value::<BTreeMap<String, String>>("labels")?,
        },
    });
    Ok(Source::Inline(Document { at: node.at.clone(), value }))
}

fn expectations(fields: Fields) -> Result<Vec<Expectation>, InputError> {
    let expectations = fields.list("expect")?.iter().map(|node| {
        let fields = Fields::only(node, &["match check"])?;
        let check = fields.required("check")?.to_json();
        Ok(Expectation { only: fields.get("match").map(Node::to_json), check })
    });
    expectations.collect()
}

fn script(fields: Fields) -> Result<Program, InputError> {
    let mut shell = vec![fields.text("shell")?.unwrap_or_else(|| "sh".to_owned())];
    match fields.value::<Vec<String>>("shellArgs")? {
        flags if flags.is_empty() => shell.push("-c".to_owned()),
        flags => shell.extend(flags),
    }
    Ok(Program::Script { shell, content: fields.value("content")? })
}

fn run(program: Program, fields: Fields, compiler: Compiler) -> Result<Run, InputError> {
    Ok(Run {
        program,
        env: Binding::list(fields, "env", compiler)?,
        work_dir: fields.value("workDir")?,
        check: fields.value::<Option<Map<_, _>>>("check")?.map(Into::into),
        hides_command: fields.value("skipCommandOutput")?,
        hides_output: fields.value("skipLogOutput")?,
    })
}

impl Binding {
    /// Reads the list of bindings under `key`.
    pub(in crate::format::chainsaw) fn list(
        fields: Fields,
        key: &str,
        compiler: Compiler,
    ) -> Result<Vec<Self>, InputError> {
        let known = ["name value compiler", if key == "outputs" { "match" } else { "" }];
        let bindings = fields.list(key)?.iter().map(|node| {
            let fields = Fields::only(node, &known)?;
            let name = fields.required_text("name")?;
            if compiler.literal(&name).is_some_and(|name| !Self::is_name(name)) {
                return Err(fields.error("name", "a name has only letters, digits and `_`"));
            }
            Ok(Self {
                at: node.at.clone(),
                name,
                value: with_floats(fields.required("value")?.to_json()),
                compiler: fields.value::<Option<_>>("compiler")?.unwrap_or(compiler),
                only: fields.get("match").map(Node::to_json),
            })
        });
        bindings.collect()
    }

    pub fn is_name(text: &str) -> bool {
        !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    }
}
