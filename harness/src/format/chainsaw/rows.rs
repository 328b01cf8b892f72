//! Turns each scenario of each test into a row, and Chainsaw's settings into those of the rows.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::find::{CONFIG_FILE, Found, Tests, check_numbered_files};
use super::needs::Needs;
use super::steps::{StepReader, of_numbered_files};
use super::{Binding, Scenario, Test, cluster, labels, schema, values};
use crate::format::foreign::{CHAINSAW_FLAGS, Fields, ForeignSuite, ForeignTest, name};
use crate::format::row::{Body, Cleanup, Row};
use crate::format::suite::{SUITE_FILE, Suite};
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

const FIELDS: &str = "description failFast timeouts cluster clusters skip concurrent skipDelete \
    template compiler namespace namespaceTemplate namespaceTemplateCompiler fastNamespaceDeletion \
    scenarios bindings steps catch forceTerminationGracePeriod delayBeforeCleanup \
    deletionPropagationPolicy";

impl ForeignSuite for Tests {
    fn config_file(&self) -> PathBuf {
        let shared = self.config.file.clone().filter(|_| !self.root.join(SUITE_FILE).is_file());
        shared.unwrap_or_else(|| self.root.join(CONFIG_FILE))
    }

    fn used_flags(&self) -> &'static [&'static str] {
        CHAINSAW_FLAGS
    }

    fn setup(&self, suite: &Arc<Suite>) -> Result<Option<Row>, InputError> {
        let own = Row::setup(suite)?;
        if self.config.namespace.name.is_none() {
            return Ok(own);
        }
        let blank = || Row::blank(format!("{}/setup", suite.name), suite, &self.given);
        let mut setup = own.unwrap_or_else(blank);
        setup.is_setup = true;
        let mut scenario = self.empty(&self.root, values::read(&suite.values, &self.options)?);
        scenario.needs = Needs::of(&scenario.test, [], &mut Vec::new())?;
        scenario.own_setup = setup.steps()?.to_vec();
        self.attach(setup, scenario).map(Some)
    }

    fn rows(&self, suite: &Arc<Suite>) -> Result<Vec<Row>, InputError> {
        let values = Arc::new(values::read(&suite.values, &self.options)?);
        let mut reader = TestReader {
            tests: self,
            suite,
            values,
            selector: labels::selector(&self.options.selector)?,
            count: 0,
            remarks: Vec::new(),
        };
        reader.remarks.extend(self.config.remarks.iter().chain(&self.remarks).cloned());
        let mut rows = Vec::new();
        for found in &self.found {
            match reader.directory(found) {
                Ok(read) => rows.extend(read),
                Err(refusal) => rows.push(reader.refused(self.id(&found.dir), &found.dir, refusal)),
            }
            suite.files.remark(&found.dir, std::mem::take(&mut reader.remarks));
        }
        Ok(rows)
    }
}

impl Tests {
    /// Returns the path of a test's directory, from the name of the directory that was given.
    fn id(&self, dir: &Path) -> String {
        let levels = if dir == self.root { 2 } else { 1 };
        let above = self.root.ancestors().nth(levels).unwrap_or(Path::new("/"));
        dir.strip_prefix(above).map_or_else(|_| name(dir), |path| path.display().to_string())
    }

    /// Makes a scenario with no steps.
    fn empty(&self, dir: &Path, values: Value) -> Scenario {
        let test = Test {
            at: Position::whole(&self.config_file()),
            dir: dir.to_owned(),
            values: Arc::new(values),
            options: self.config.options,
            namespace: self.config.namespace.clone(),
            bindings: Vec::new(),
            steps: Vec::new(),
        };
        let (test, info, needs) = (Arc::new(test), Value::Null, Needs::default());
        Scenario { test, info, bindings: Vec::new(), own_setup: Vec::new(), needs }
    }

    /// Makes `scenario` the body of `row`.
    fn attach(&self, mut row: Row, scenario: Scenario) -> Result<Row, InputError> {
        let test = scenario.test.clone();
        row.body =
            Body::Foreign { path: test.dir.clone(), test: ForeignTest::Chainsaw(scenario).into() };
        let requirements = row.requirements()?;
        let settings = &mut row.settings;
        settings.makes_namespace = true;
        settings.shared_namespace = test.namespace.name.clone();
        settings.max_jobs = self.config.parallel.map(NonZeroUsize::get);
        settings.alone = settings.max_jobs == Some(1);
        settings.cleanup = match (test.options.skip_delete, test.namespace.is_deleted_fast) {
            (true, _) => Cleanup::Never,
            (false, true) => Cleanup::WithoutAwaitingNamespace,
            (false, false) => Cleanup::Always,
        };
        settings.sees_leftovers = true;
        settings.reaches = requirements.reaches.iter().cloned().collect();
        settings.take_commands(requirements);
        Ok(row)
    }
}

struct TestReader<'a> {
    tests: &'a Tests,
    suite: &'a Arc<Suite>,
    values: Arc<Value>,
    selector: Selector,
    /// How many tests have been read.
    count: usize,
    /// The remarks that the next row gets.
    remarks: Vec<String>,
}

impl TestReader<'_> {
    fn directory(&mut self, Found { dir, file }: &Found) -> Result<Vec<Row>, InputError> {
        let documents = match file {
            Some(file) => schema::load(file, "Test", &["v1alpha1"], &mut self.remarks)?,
            None => {
                check_numbered_files(dir)?;
                Vec::from_iter(of_numbered_files(dir, &mut self.remarks))
            }
        };
        let (mut rows, mut names) = (Vec::new(), Vec::new());
        for document in &documents {
            let name = document.get("metadata").map(|it| Fields(it).text("name")).transpose()?;
            let name = name.flatten().ok_or_else(|| document.at.error("a Test needs a name"))?;
            let id = match documents.len() {
                1 => self.tests.id(dir),
                _ => format!("{}/{}", self.tests.id(dir), distinct(name.clone(), &mut names)),
            };
            self.count += 1;
            match self.test(document, &name, &id, dir) {
                Ok(read) => rows.extend(read),
                Err(refusal) => rows.push(self.refused(id, dir, refusal)),
            }
        }
        Ok(rows)
    }

    /// Makes the row of a test that will not run.
    fn unread(&self, id: String, dir: &Path) -> Row {
        let mut row = Row::blank(id, self.suite, &self.tests.given);
        let test = ForeignTest::Chainsaw(self.tests.empty(dir, Value::Null)).into();
        row.body = Body::Foreign { path: dir.to_owned(), test };
        row
    }

    /// Makes a row that stops a run in which it is selected.
    fn refused(&self, id: String, dir: &Path, refusal: InputError) -> Row {
        let mut row = self.unread(id, dir);
        row.settings.refusal = Some(refusal);
        row
    }

    fn test(
        &mut self,
        node: &Node,
        name: &str,
        id: &str,
        dir: &Path,
    ) -> Result<Vec<Row>, InputError> {
        let (config, spec) = (&self.tests.config, Fields(node).required("spec")?);
        let labels = Fields(Fields(node).required("metadata")?).value("labels")?;
        let unselected = (!self.selector.matches(&labels)).then_some("--selector");
        let left_out = config.filter.left_out_by(name, dir).or(unselected);
        let left_out = left_out.map(|by| format!("`{by}` leaves it out"));
        let skipped = Fields(spec).value::<bool>("skip")?.then(|| "it has `skip: true`".to_owned());
        if let Some(reason) = skipped.or(left_out) {
            let mut row = self.unread(id.to_owned(), dir);
            row.settings.skip = Some(reason);
            return Ok(vec![row]);
        }
        let spec = Fields::with_cluster(spec, &[FIELDS])?;
        let test = Arc::new(self.read(spec, &node.at, dir)?);
        let (mut scenarios, mut names) = (Vec::new(), Vec::new());
        for (scenario, number) in spec.list("scenarios")?.iter().zip(1..) {
            let fields = Fields::only(scenario, &["name bindings"])?;
            let name = fields.text("name")?.unwrap_or_else(|| format!("scenario-{number}"));
            let bindings = Binding::list(fields, "bindings", config.options.compiler)?;
            scenarios.push((format!("{id}/{}", distinct(name, &mut names)), number, bindings));
        }
        scenarios.extend(scenarios.is_empty().then(|| (id.to_owned(), 0, Vec::new())));
        scenarios.iter().try_for_each(|(.., bindings)| cluster::check(spec, &test, bindings))?;
        let of_scenarios = scenarios.iter().flat_map(|(.., bindings)| bindings);
        let mut needs = Needs::of(&test, of_scenarios, &mut self.remarks)?;
        spec.text("namespace")?.inspect(|name| needs.take_namespace(name));
        let rows = scenarios.into_iter().map(|(id, number, bindings)| {
            let needs = needs.clone();
            let metadata = node.get("metadata").map(Node::to_json);
            let info = json!({"id": self.count, "scenarioId": number, "metadata": metadata});
            let scenario =
                Scenario { test: test.clone(), info, bindings, own_setup: Vec::new(), needs };
            let mut row =
                self.tests.attach(Row::blank(id, self.suite, &self.tests.given), scenario)?;
            let settings = &mut row.settings;
            settings.description = spec.value::<String>("description")?.trim().to_owned();
            settings.goes_first = spec.value::<Option<bool>>("concurrent")? == Some(false);
            settings.alone |= settings.goes_first;
            settings.skip = (test.steps.iter().all(|step| step.is_empty()))
                .then(|| "it has no operation".to_owned());
            Ok(row)
        });
        rows.collect()
    }

    fn read(&mut self, spec: Fields, at: &Position, dir: &Path) -> Result<Test, InputError> {
        let config = &self.tests.config;
        let options = config.options.with(spec)?;
        let catch = [&config.catch, spec.list("catch")?].concat();
        let mut reader = StepReader { dir, options, catch, remarks: &mut self.remarks };
        let steps = spec.required("steps")?.items()?.iter().zip(1..);
        let steps = steps.map(|(step, number)| reader.read(step, number).map(Arc::new));
        Ok(Test {
            at: at.clone(),
            dir: dir.to_owned(),
            values: self.values.clone(),
            options,
            namespace: config.namespace.with(spec, &options)?,
            bindings: Binding::list(spec, "bindings", options.compiler)?,
            steps: steps.collect::<Result<_, _>>()?,
        })
    }
}

/// Adds a number to a name that has been `seen` before.
fn distinct(name: String, seen: &mut Vec<String>) -> String {
    let earlier = seen.iter().filter(|it| **it == name).count();
    seen.push(name.clone());
    if earlier == 0 { name } else { format!("{name}#{}", earlier + 1) }
}
