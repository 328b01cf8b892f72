//! Chooses the lines of a log that an error message shows.

use super::Log;

impl Log {
    /// Returns the last lines of one process's log, for the end of an error message.
    pub fn quote(&self, process: &str) -> String {
        let state = self.current();
        let own = state.lines.kept.iter().rev().filter(|line| line.process == process);
        let mut lines: Vec<_> = own.take(30).map(|line| line.text.as_str()).collect();
        lines.reverse();
        match lines[..] {
            [] => "it logged nothing".to_owned(),
            _ => format!("its log ends:\n{}", lines.join("\n")),
        }
    }
}
