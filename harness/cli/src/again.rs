//! `--retries`, `--watch` and `--without-system`, which `run` alone takes.

use seaworthy::command::{Exit, Progress, Watch};
use tokio::sync::watch;

use crate::run::{Run, plan};

#[derive(clap::Args)]
pub struct Again {
    #[command(flatten)]
    run: Run,
    /// Run a row that fails up to N more times; if it then passes, it is reported as flaky
    #[arg(long, value_name = "N", default_value = "0", conflicts_with = "keep")]
    retries: u8,
    /// Keep the cluster, and run again whenever a case or the system changes, until Ctrl-C
    #[arg(long, conflicts_with = "keep")]
    watch: bool,
    /// A control run: install no workload, process or webhook, and exit 1 if a row passes all the same
    #[arg(long, conflicts_with_all = ["keep", "retries"])]
    without_system: bool,
}

impl Again {
    pub async fn run(mut self, progress: &Progress) -> Exit {
        self.run.options.retries = self.retries;
        self.run.options.without_system = self.without_system;
        if !self.watch {
            let plan = plan(self.run.selection.clone());
            return self.run.once(plan, progress, seaworthy::command::interrupted()).await;
        }
        self.run.options.cluster.share_until_exit();
        let (interrupt, listener) = watch::channel(());
        tokio::spawn(async move {
            seaworthy::command::interrupted().await;
            drop(interrupt);
        });
        let interrupted = || {
            let mut listener = listener.clone();
            async move { _ = listener.changed().await }
        };
        progress.finish();
        let mut files = Watch::default();
        files.selection(&self.run.selection);
        loop {
            let plan = plan(self.run.selection.clone());
            files.plan(&plan);
            let exit = self.run.once(plan, &Progress::stderr(), interrupted()).await;
            let changed = async {
                crate::run::say("waiting for a change; Ctrl-C ends");
                files.changed().await;
            };
            tokio::select! {
                biased;
                () = interrupted() => return exit,
                () = changed => {}
            }
        }
    }
}
