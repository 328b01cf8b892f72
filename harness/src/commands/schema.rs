//! JSON Schemas of our files, for completion in editors.
//!
//! The loaders work on positioned YAML whose values may be templates, so these types only describe.
#![expect(dead_code, reason = "the types exist for their schemas")]

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// A kind of file that Seaworthy reads or writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// `NAME.case.yaml`
    Case,
    /// `suite.yaml`
    Suite,
    /// `system.yaml`
    System,
    /// What `--json` writes
    Report,
}

impl Format {
    /// The file's JSON Schema.
    pub fn schema(self) -> String {
        // The newest draft that yaml-language-server has long understood.
        let generator = SchemaSettings::draft07().into_generator();
        let schema = match self {
            Self::Case => generator.into_root_schema_for::<Case>(),
            Self::Suite => generator.into_root_schema_for::<Suite>(),
            Self::System => generator.into_root_schema_for::<System>(),
            Self::Report => generator.into_root_schema_for::<crate::report::Report>(),
        };
        format!("{:#}\n", schema.as_value())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Case => "case",
            Self::Suite => "suite",
            Self::System => "system",
            Self::Report => "report",
        })
    }
}

type Map<T = Value> = BTreeMap<String, T>;

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Templated<T> {
    Value(T),
    Template(#[schemars(pattern(r"\$\{\{"))] String),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

/// A length of time, such as `500ms`, `20s` or `1m30s`.
#[derive(JsonSchema)]
struct Period(String);

/// A test in CEL.
#[derive(JsonSchema)]
#[schemars(untagged)]
enum Test {
    Expression(String),
    Constant(bool),
}

/// An object or a pattern, or the path of a file that holds them.
#[derive(JsonSchema)]
#[schemars(untagged)]
enum Object {
    Path(String),
    #[schemars(rename_all = "camelCase")]
    Written {
        api_version: Option<String>,
        kind: Option<String>,
        metadata: Option<Value>,
        spec: Option<Value>,
        status: Option<Value>,
    },
}

type Objects = Option<OneOrMore<Object>>;

/// A Seaworthy case.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
struct Case {
    /// What the case shows.
    description: Option<String>,
    /// The case runs once for each, which is bound to `row`.
    rows: Option<Vec<Row>>,
    /// `kubelet`, `fuse-device`, `simulated-nodes`, `proxy`, `kubernetes/1.34` or `feature/NAME`. Without one the case is skipped.
    needs: Option<Templated<Vec<String>>>,
    /// That many simulated nodes of its own.
    nodes: Option<Templated<u32>>,
    /// What simulated nodes do with its pods.
    pods: Option<Templated<PodOutcome>>,
    /// Labels for its namespace.
    namespace_labels: Option<Templated<Map<String>>>,
    /// For each step.
    timeout: Option<Period>,
    /// No other case runs meanwhile.
    alone: Option<Templated<bool>>,
    /// Where its commands start, from the case's directory.
    directory: Option<String>,
    /// What holds over every revision during the case.
    invariants: Option<Vec<Invariant>>,
    steps: Vec<Step>,
}

#[derive(JsonSchema)]
struct Row {
    /// The last part of the case's id.
    name: Value,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum PodOutcome {
    Running,
    Pending,
    Succeeded,
    Failed,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Invariant {
    /// No object matches; or, with `log`, the system does not log that.
    never: Objects,
    /// Every selected object matches.
    always: Objects,
    /// Each pattern first matches before the next does.
    order: Option<Vec<Object>>,
    /// On `object`, or on all `objects` that are selected.
    r#where: Option<Test>,
    /// Shown in reports, and named by known failures.
    name: Option<String>,
    /// The invariant is left out when this is false.
    r#if: Option<Test>,
}

/// One verb, and its options.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
struct Step {
    /// A forced server-side apply.
    apply: Objects,
    /// Creates the objects.
    create: Objects,
    /// A merge patch, by name or by labels.
    patch: Objects,
    /// Deletes by name or by labels, without waiting.
    delete: Objects,
    /// An object matches, now or later.
    expect: Objects,
    /// No object matches, now or later.
    absent: Objects,
    /// An object matched at any moment of this case.
    seen: Objects,
    /// Runs the steps of that file.
    r#use: Option<String>,
    /// The command exits 0. A string is given to `sh`.
    run: Option<OneOrMore<String>>,
    /// The system logs that text.
    logs: Option<Value>,
    /// The system moves that counter.
    metrics: Option<Value>,
    /// Kills that process or workload, and waits until it is back.
    restart: Option<String>,
    /// Arms the proxy to hold the system's requests, replies or events.
    hold: Option<Value>,
    /// Lets go of a hold.
    release: Option<Value>,
    /// Arms the proxy to answer for the server.
    fail: Option<Value>,
    /// Arms the proxy to kill a process at a request.
    kill: Option<Value>,
    /// The system sends that request.
    request: Option<Value>,

    /// Shown in reports, and named by known failures.
    name: Option<String>,
    /// In place of the case's.
    timeout: Option<Period>,
    /// The step is left out when this is false.
    r#if: Option<Test>,
    /// The step runs once for each, all at once, with `item` bound.
    each: Option<Templated<Each>>,
    /// Bound to `args` in the file that the step names.
    with: Option<Templated<Map>>,
    /// A name for the result, for later steps.
    r#as: Option<String>,
    /// On `object`, or on all `objects` that are selected.
    r#where: Option<Test>,
    /// The write passes only if it is denied so.
    rejected: Option<Templated<Rejected>>,
    /// The server also warns with that text.
    warning: Option<String>,
    /// Nothing is stored.
    dry_run: Option<Templated<bool>>,
    /// Repeats a dry run until this holds, or until it is `rejected`. For `restart`: `pod-ready`.
    until: Option<Test>,
    /// Ends an `until` as failed when this holds of the denial's `message`.
    unless: Option<Test>,
    /// How a deletion treats dependents.
    propagation: Option<Templated<Propagation>>,
    /// That many match.
    count: Option<Templated<u32>>,
    /// Every selected object matches, and there is one.
    all: Option<Templated<bool>>,
    /// It then holds that long.
    r#for: Option<Period>,
    /// It then holds to the end of the case.
    stays: Option<Templated<bool>>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Each {
    Count(u32),
    Items(Vec<Value>),
}

#[derive(JsonSchema)]
struct Rejected {
    /// The webhook or policy.
    by: Option<String>,
    /// Part of its text.
    message: Option<String>,
}

#[derive(JsonSchema)]
enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// A Seaworthy suite.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Suite {
    description: Option<String>,
    /// A path, or a built-in system's name. `--system` overrides it.
    system: Option<String>,
    /// Defaults for the system's `values`.
    values: Option<Map>,
    /// The default for its cases.
    timeout: Option<Period>,
    /// Run once, and undone after the last case.
    setup: Option<Vec<Step>>,
    /// What `needs: [feature/NAME]` may name.
    features: Option<Features>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Features {
    /// Every system has these.
    core: Option<Map<String>>,
    /// A system claims these.
    extended: Option<Map<String>>,
}

/// A system that Seaworthy tests.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
struct System {
    name: String,
    description: Option<String>,
    /// For objects that name none.
    namespace: Option<String>,
    /// Its objects, in order.
    install: Option<Vec<Source>>,
    /// Programs that run on the host.
    processes: Option<Vec<Process>>,
    /// Loaded into kind.
    images: Option<Templated<Vec<String>>>,
    /// For templates, here and in cases.
    values: Option<Map>,
    /// The optional behaviour that it claims.
    features: Option<Templated<Vec<String>>>,
    /// What `--defect` may switch on.
    defects: Option<Defects>,
    /// Probes for its webhooks, and those that are excused.
    webhooks: Option<Webhooks>,
    /// For a pattern of case ids, the checks that are known to fail.
    known_failures: Option<Map<OneOrMore<KnownFailure>>>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase", deny_unknown_fields)]
enum Source {
    /// Files, or directories of them.
    Manifests(OneOrMore<String>),
    /// A directory with a kustomization.
    Kustomize(String),
    Helm {
        /// A path, an `oci://` address, or a name in `repo`.
        chart: String,
        repo: Option<String>,
        version: Option<String>,
        /// The system's name by default.
        release: Option<String>,
        namespace: Option<String>,
        /// A map, a file, or a list of these.
        values: Option<Value>,
    },
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
struct Process {
    name: String,
    /// Started in this file's directory, with `KUBECONFIG` set.
    command: Templated<Vec<String>>,
    /// The Deployment that it stands in for, as `NAMESPACE/NAME`.
    replaces: Option<String>,
    /// Which of that Deployment's containers.
    container: Option<String>,
    /// Added to the container's own.
    env: Option<Map<String>>,
    /// In place of the container's readiness probe.
    readiness: Option<Endpoint>,
    /// Where it serves Prometheus text.
    metrics: Option<Endpoint>,
    /// How long after the pod is Ready its Services begin to lead to it.
    routing_delay: Option<Period>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Endpoint {
    port: Templated<u16>,
    path: Option<String>,
    /// `http` or `https`.
    scheme: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Defects {
    Names(Vec<String>),
    Described(Map<String>),
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Webhooks {
    /// For a webhook's name, an object that reaches it.
    probes: Option<Map<Object>>,
    /// For a webhook's name, why it is not to be proved.
    excused: Option<Map<String>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct KnownFailure {
    /// The `name` of the step or invariant.
    at: String,
    reason: String,
}
