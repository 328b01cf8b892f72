//! The flags that stand for those of KUTTL and Chainsaw.

use std::path::PathBuf;

pub(in crate::format) const KUTTL_FLAGS: &[&str] = &["--config", "--template-var"];
pub(in crate::format) const CHAINSAW_FLAGS: &[&str] =
    &["--config", "--values", "--set", "--set-string", "--selector"];

/// What the command line says about the tests of other tools.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ForeignOptions {
    /// Chainsaw's Configuration or KUTTL's TestSuite, for the tests at each path
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A YAML file with the `$values` of Chainsaw tests; may be repeated
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Set one of Chainsaw's `$values`; true, false, null and whole numbers keep their type
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Set one of Chainsaw's `$values` to a string
    #[arg(long, value_name = "PATH=VALUE")]
    pub set_string: Vec<String>,
    /// Skip the Chainsaw tests whose labels do not match this; may be repeated
    #[arg(long, value_name = "LABELS")]
    pub selector: Vec<String>,
    /// One of the `.Vars` of KUTTL's Go templates, whose value is YAML; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub template_var: Vec<String>,
}

impl ForeignOptions {
    /// Returns each flag that is given, with its value.
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        let config = self.config.iter().map(|it| ("--config", it.display().to_string()));
        let values = self.values.iter().map(|it| ("--values", it.display().to_string()));
        let set = self.set.iter().map(|it| ("--set", it.clone()));
        let set_string = self.set_string.iter().map(|it| ("--set-string", it.clone()));
        let selector = self.selector.iter().map(|it| ("--selector", it.clone()));
        let variables = self.template_var.iter().map(|it| ("--template-var", it.clone()));
        config.chain(values).chain(set).chain(set_string).chain(selector).chain(variables).collect()
    }

    /// Names the tools for whose tests a flag has a meaning.
    pub fn tools_of(flag: &str) -> String {
        let tools = [("KUTTL", KUTTL_FLAGS), ("Chainsaw", CHAINSAW_FLAGS)].into_iter();
        let tools = tools.filter_map(|(tool, flags)| flags.contains(&flag).then_some(tool));
        tools.collect::<Vec<_>>().join(" or ")
    }
}
