//! What a command tells the person waiting: live on a terminal, plain lines elsewhere.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Where progress goes. Clones share one display.
#[derive(Clone)]
pub struct Progress(Sink);

#[derive(Clone)]
enum Sink {
    Terminal(MultiProgress, ProgressBar),
    Lines(Arc<dyn Fn(&str) + Send + Sync>),
}

impl Progress {
    /// Progress on standard error: a live line if that is a terminal, else a line for each stage.
    pub fn stderr() -> Self {
        if !std::io::stderr().is_terminal() {
            // A closed pipe must not stop a run before it has cleaned up.
            return Self::lines(|line| drop(writeln!(std::io::stderr(), "{line}")));
        }
        let bars = MultiProgress::with_draw_target(ProgressDrawTarget::stderr());
        let status = bars.add(ProgressBar::new_spinner());
        status.set_style(style("{spinner} {wide_msg}"));
        status.enable_steady_tick(Duration::from_millis(120));
        Self(Sink::Terminal(bars, status))
    }

    /// Progress that goes nowhere.
    pub fn hidden() -> Self {
        Self::lines(|_| {})
    }

    /// Hands each stage to `sink`.
    pub(crate) fn lines(sink: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Sink::Lines(Arc::new(sink)))
    }

    /// Says what is being done now.
    pub(crate) fn stage(&self, text: impl Display) {
        let text = super::text::plain(&text.to_string());
        match &self.0 {
            Sink::Terminal(_, status) => status.set_message(text),
            Sink::Lines(sink) => sink(&text),
        }
    }

    /// Prints a line that stays visible, even on a terminal where the next stage would overwrite
    /// it.
    pub(crate) fn say(&self, text: impl Display) {
        let text = super::text::plain(&text.to_string());
        match &self.0 {
            Sink::Terminal(..) => self.above(|| drop(writeln!(std::io::stderr(), "{text}"))),
            Sink::Lines(sink) => sink(&text),
        }
    }

    /// Like [`Self::stage`], for what changes too often to be worth a line of a log.
    pub(crate) fn live(&self, text: impl Display) {
        if let Sink::Terminal(_, status) = &self.0 {
            status.set_message(super::text::plain(&text.to_string()));
        }
    }

    /// Returns a progress bar that counts bytes. It disappears when it is dropped.
    pub(crate) fn download(&self, what: &str, bytes: u64) -> ProgressBar {
        self.stage(format_args!("downloading {what}"));
        match &self.0 {
            Sink::Terminal(bars, _) => bars.add(
                ProgressBar::new(bytes).with_style(style("  {bar:30} {bytes}/{total_bytes} {eta}")),
            ),
            Sink::Lines(_) => ProgressBar::hidden(),
        }
    }

    /// Hides the live status line while `print` runs.
    pub fn above(&self, print: impl FnOnce()) {
        match &self.0 {
            Sink::Terminal(bars, _) => bars.suspend(print),
            Sink::Lines(_) => print(),
        }
    }

    /// Removes the live status line.
    pub fn finish(&self) {
        if let Sink::Terminal(_, status) = &self.0 {
            status.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants")
}
