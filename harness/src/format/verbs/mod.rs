//! The verbs of steps.
//!
//! Each file here implements [`Definition`] for the type that its verbs are read into. To add a
//! verb, write such a file and name its type in `actions!` below. The compiler then asks for the
//! arm in `engine::steps` that runs it. Parsing, error messages and schemas follow from the list.

pub(crate) mod caller;
pub(crate) mod check;
pub(crate) mod children;
pub(crate) mod failover;
pub(crate) mod get;
pub(crate) mod http;
pub(crate) mod logs;
pub(crate) mod messages;
pub(crate) mod metrics;
pub(crate) mod pod_choice;
pub(crate) mod release;
pub(crate) mod replicas;
pub(crate) mod request;
pub(crate) mod restart;
pub(crate) mod round_trip;
pub(crate) mod rule;
pub(crate) mod run;
pub(crate) mod skip;
pub(crate) mod stale_restart;
pub(crate) mod upgrade;
pub(crate) mod use_steps;
pub(crate) mod write;

use std::sync::LazyLock;

use super::fields::{Form, Key};
use super::reader::Reader;
use super::requirements::Visit;
use crate::support::error::InputError;

/// Makes [`Action`] and [`VERBS`] from one list, so that no verb can be missing from either.
macro_rules! actions {
    ($($variant:ident($type:ty),)+) => {
        /// What a step does, once its templates are filled.
        pub(crate) enum Action {
            $($variant($type),)+
        }

        /// Every verb, in the order in which messages list them.
        pub(super) static VERBS: LazyLock<Vec<AnyVerb>> = LazyLock::new(|| {
            let mut verbs = Vec::new();
            $(verbs.extend(AnyVerb::all_of(Action::$variant));)+
            verbs
        });

        impl Action {
            /// See [`Definition::is_check`].
            pub fn is_check(&self) -> bool {
                match self {
                    $(Self::$variant(action) => action.is_check(),)+
                }
            }

            /// See [`Definition::require`].
            pub(super) fn require(&self, step: &mut Visit) -> Result<(), InputError> {
                match self {
                    $(Self::$variant(action) => action.require(step),)+
                }
            }
        }
    };
}

actions! {
    Write(write::Write),
    Check(check::Check),
    Use(use_steps::UseSteps),
    Run(run::Run),
    Logs(logs::LogQuery),
    Metrics(metrics::MetricQuery),
    Restart(restart::Restart),
    Rule(rule::ProxyRule),
    StaleRestart(stale_restart::StaleRestart),
    Release(release::Release),
    Request(request::RequestWait),
    Children(children::Children),
    Get(get::Get),
    Http(http::HttpStep),
    RoundTrip(round_trip::RoundTrip),
    Failover(failover::Failover),
    Upgrade(upgrade::Upgrade),
    Skip(skip::Skip),
}

/// Defines one verb, or several that share their arguments. `Self` holds those arguments.
trait Definition: Sized + 'static {
    /// The verbs that are read into this type.
    const VERBS: &[Verb<Self>];

    /// Whether passing the step shows anything about the system. A row with no check is no pass.
    fn is_check(&self) -> bool;

    /// Adds what the step needs before its row starts, such as watches, locks, a system, tools and
    /// rights. It may also refuse a step that does not fit with the ones before it.
    fn require(&self, step: &mut Visit) -> Result<(), InputError>;
}

/// Says how a verb is written and how it is read.
struct Verb<T> {
    /// The verb's own key, whose value is its main argument.
    argument: Key,
    /// The fields that may stand beside it, apart from those that every step has.
    fields: Form,
    /// Reads a step whose keys have been checked.
    read: fn(&Reader) -> Result<T, InputError>,
}

/// A [`Verb`] of any type.
pub(super) struct AnyVerb {
    pub argument: Key,
    pub fields: Form,
    pub read: Box<ReadAction>,
}

type ReadAction = dyn Fn(&Reader) -> Result<Action, InputError> + Send + Sync;

impl AnyVerb {
    fn all_of<T: Definition>(variant: fn(T) -> Action) -> impl Iterator<Item = Self> {
        T::VERBS.iter().map(move |&Verb { argument, fields, read }| Self {
            argument,
            fields,
            read: Box::new(move |step| read(step).map(variant)),
        })
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        VERBS.iter().find(|verb| verb.argument.name == name)
    }
}
