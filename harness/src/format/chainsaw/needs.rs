//! Reads all that a test names before it runs, to find what it needs and what is not supported.
//!
//! What would make Chainsaw fail the test, such as a missing file, gets a remark here. The test
//! fails when it comes to that place, since an earlier command may still write the file.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Action, Binding, Document, Expectation, Operation, Source, Test};
use crate::api::{Collection, Selector};
use crate::cluster::binaries::Tool;
use crate::expr::chainsaw::{Assertion, Compiler, check_template};
use crate::expr::jmespath::Invalid;
use crate::format::foreign::refuse_url;
use crate::format::requirements::{Reach, Reached, Requirements};
use crate::support::error::{InputError, Position};
use crate::yaml::remark;

/// What a test needs, as far as its files tell.
#[derive(Debug, Clone, Default)]
pub(crate) struct Needs {
    /// The kinds that it asserts, with no namespace where they are in its own.
    pub asserted: BTreeMap<Collection, Position>,
    reaches: BTreeSet<Reach>,
    commands: Vec<String>,
}

impl Needs {
    /// Refuses what is not supported, and adds to `remarks` what is wrong.
    pub(super) fn of<'a>(
        test: &'a Test,
        of_scenarios: impl IntoIterator<Item = &'a Binding>,
        remarks: &mut Vec<String>,
    ) -> Result<Self, InputError> {
        let mut reader = Reader { test, needs: Self::default(), remarks };
        if let Some((template, compiler)) = &test.namespace.template {
            reader.weigh(&test.at, check_template(template, *compiler))?;
        }
        reader.bindings(of_scenarios.into_iter().chain(&test.bindings))?;
        for step in &test.steps {
            reader.bindings(&step.bindings)?;
            let lists = [&step.tries, &step.catch, &step.finally, &step.cleanup];
            lists.into_iter().flatten().try_for_each(|it| reader.operation(it))?;
        }
        Ok(reader.needs)
    }

    /// Keeps other tests away from a namespace that this one makes and deletes.
    pub(super) fn take_namespace(&mut self, name: &str) {
        let (api_version, kind) = ("v1".to_owned(), "Namespace".to_owned());
        let source = Collection { api_version, kind, namespace: None };
        let target = Reached::Named(name.to_owned());
        self.reaches.insert(Reach { source, in_own_namespace: false, target, writes: true });
    }

    pub(in crate::format) fn add_to(&self, requirements: &mut Requirements) {
        requirements.adds_kinds = true;
        requirements.reaches.extend(self.reaches.iter().cloned());
        for command in &self.commands {
            requirements.command(vec![command.clone()]);
            // The scripts that a command starts count on kubectl too.
            requirements.likely_tools.insert(Tool::Kubectl);
        }
    }
}

struct Reader<'a> {
    test: &'a Test,
    needs: Needs,
    remarks: &'a mut Vec<String>,
}

impl Reader<'_> {
    fn weigh<T>(&mut self, at: &Position, result: Result<T, Invalid>) -> Result<(), InputError> {
        match result {
            Err(Invalid::Unsupported(cause)) => return Err(at.error(cause)),
            Err(Invalid::Wrong(cause)) => self.remarks.push(remark(at, cause)),
            Ok(_) => {}
        }
        Ok(())
    }

    fn text(&mut self, at: &Position, text: &str, compiler: Compiler) -> Result<(), InputError> {
        self.weigh(at, check_template(&text.into(), compiler))
    }

    fn trees<'a>(
        &mut self,
        at: &Position,
        trees: impl IntoIterator<Item = &'a Value>,
        compiler: Compiler,
    ) -> Result<(), InputError> {
        trees.into_iter().try_for_each(|tree| self.weigh(at, Assertion::compile(tree, compiler)))
    }

    fn bindings<'a>(
        &mut self,
        all: impl IntoIterator<Item = &'a Binding>,
    ) -> Result<(), InputError> {
        for Binding { at, name, value, compiler, only } in all {
            self.text(at, name, *compiler)?;
            self.weigh(at, check_template(value, *compiler))?;
            self.trees(at, only, *compiler)?;
        }
        Ok(())
    }

    fn operation(&mut self, operation: &Operation) -> Result<(), InputError> {
        let (at, compiler) = (&operation.at, operation.options.compiler);
        self.bindings(operation.bindings.iter().chain(&operation.outputs))?;
        match &operation.action {
            Action::Write(_, super::Write { expect, .. }) | Action::Delete(_, expect) => {
                for Expectation { only, check } in expect {
                    self.trees(at, only.iter().chain([check]), compiler)?;
                }
            }
            Action::Run(run) => {
                self.bindings(&run.env)?;
                self.trees(at, &run.check, compiler)?;
                self.needs.commands.push(run.program.text());
            }
            Action::Kubectl(kubectl) => {
                kubectl
                    .clone()
                    .texts()
                    .into_iter()
                    .try_for_each(|it| self.text(at, it, compiler))?;
                self.needs.commands.push("kubectl".to_owned());
            }
            Action::Assert(_) | Action::Error(_) | Action::Sleep(_) => {}
        }
        match operation.action.source() {
            Some(Source::Inline(document)) => self.document(document, operation),
            Some(Source::File(file)) => self.file(file, operation),
            None => Ok(()),
        }
    }

    fn file(&mut self, file: &str, operation: &Operation) -> Result<(), InputError> {
        let (at, compiler) = (&operation.at, operation.options.compiler);
        let Some(pattern) = compiler.literal(file) else { return self.text(at, file, compiler) };
        refuse_url(pattern, at)?;
        match Document::load(pattern, &self.test.dir, at, self.remarks) {
            Ok(documents) => documents.iter().try_for_each(|it| self.document(it, operation))?,
            Err(_) if !self.needs.commands.is_empty() => {}
            Err(error) => {
                self.remarks.push(remark(error.at.as_ref().unwrap_or(at), &error.message))
            }
        }
        Ok(())
    }

    fn document(&mut self, document: &Document, operation: &Operation) -> Result<(), InputError> {
        let (Document { at, value }, compiler) = (document, operation.options.compiler);
        let is_check = matches!(operation.action, Action::Assert(_) | Action::Error(_));
        if is_check {
            self.trees(at, [value], compiler)?;
        } else if operation.options.template {
            self.weigh(at, check_template(value, compiler))?;
        }
        let Some(Selector { source, name, .. }) = document.selector() else { return Ok(()) };
        let is_literal = |text: &String| compiler.literal(text).is_some();
        if ![&source.api_version, &source.kind].into_iter().chain(&source.namespace).all(is_literal)
        {
            return Ok(());
        }
        if is_check {
            self.needs.asserted.entry(source.clone()).or_insert_with(|| at.clone());
        }
        // Chainsaw lets two tests that use one name race. Here they take turns.
        let namespace = source.namespace.or_else(|| self.test.namespace.name.clone());
        self.needs.reaches.extend(name.filter(is_literal).map(|name| Reach {
            in_own_namespace: namespace.is_none(),
            source: Collection { namespace, ..source },
            target: Reached::Named(name),
            writes: !is_check,
        }));
        Ok(())
    }
}
