//! The command line that runs a row again, in the way in which it has just been run.

use std::path::Path;

use humantime::format_duration;

use super::test_main::settings::VARIABLE;
use crate::engine::RunOptions;
use crate::format::row::Row;
use crate::plan::Selection;
use crate::support::exec::shell_line;
use crate::support::secrets::scrub;

/// How the user started the run.
#[derive(Clone)]
pub(super) enum Launcher {
    Run,
    /// It holds the values of `--allow`.
    Certify(Vec<&'static str>),
    CargoTest,
}

#[derive(Clone)]
pub(super) struct Rerun {
    pub launcher: Launcher,
    pub selection: Selection,
    pub options: RunOptions,
}

impl Rerun {
    /// The command that runs only this row.
    pub fn of_row(&self, row: &Row) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        let file: &Path = row.at.file.strip_prefix(here).unwrap_or(&row.at.file);
        let built_in = self.selection.built_in_suites.as_ref();
        let target = match built_in.is_some_and(|dir| row.suite.dir.starts_with(dir)) {
            true => row.suite.name.clone(),
            false => file.display().to_string(),
        };
        self.command(&[&target, "--filter", &row.id], row)
    }

    /// The command that runs a file with the system and the flags of `row`.
    pub fn of_file(&self, file: &Path, row: &Row) -> String {
        self.command(&[&file.display().to_string()], row)
    }

    fn command(&self, selecting: &[&str], row: &Row) -> String {
        let flags = self.flags(row);
        let name = match self.launcher {
            Launcher::Run => "run",
            Launcher::Certify(_) => "certify",
            Launcher::CargoTest => {
                let command = shell_line(["cargo", "test", "--", "--exact", &row.id]);
                return match flags.is_empty() {
                    true => command,
                    false => format!("{VARIABLE}={} {command}", shell_line([shell_line(flags)])),
                };
            }
        };
        let words = ["seaworthy", name].into_iter().chain(selecting.iter().copied());
        shell_line(words.map(str::to_owned).chain(flags))
    }

    fn flags(&self, row: &Row) -> Vec<String> {
        let cluster = &self.options.cluster;
        let provider = cluster.provider.and_then(|it| clap::ValueEnum::to_possible_value(&it));
        let kind = &cluster.kind;
        let gates =
            Vec::from_iter(kind.feature_gates.iter().map(|(name, on)| format!("{name}={on}")));
        let mut flags = vec![
            ("--system", self.selection.system.clone()),
            ("--defect", row.suite.system.as_ref().and_then(|system| system.defect.clone())),
            ("--provider", provider.map(|it| it.get_name().to_owned())),
            ("--kubeconfig", cluster.kubeconfig.as_ref().map(|path| path.display().to_string())),
            ("--context", cluster.context.clone()),
            ("--cluster", cluster.cluster.clone()),
            ("--namespace", self.options.namespace.clone()),
            ("--kubernetes", cluster.local.kubernetes.clone()),
            ("--workers", kind.workers.map(|count| count.to_string())),
            ("--node-image", kind.node_image.clone()),
            ("--feature-gates", Some(gates.join(",")).filter(|it| !it.is_empty())),
            ("--kind-config", kind.kind_config.as_ref().map(|path| path.display().to_string())),
            ("--deploy-timeout", cluster.deploy_timeout.map(|it| format_duration(it).to_string())),
            ("--timeout-scale", cluster.timeout_scale.map(|it| it.to_string())),
        ];
        if row.foreign_tool().is_some() {
            let foreign = self.selection.foreign.flags().into_iter();
            flags.extend(foreign.map(|(flag, value)| (flag, Some(scrub(&value)))));
        }
        let for_server = cluster.local.api_server_flags.iter();
        flags.extend(for_server.map(|flag| ("--api-server-flag", Some(scrub(flag)))));
        if let Launcher::Certify(allowed) = &self.launcher {
            flags.extend(allowed.iter().map(|word| ("--allow", Some((*word).to_owned()))));
        }
        let given = flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let control = self.options.without_system.then(|| "--without-system".to_owned());
        given.flatten().chain(control).collect()
    }
}
