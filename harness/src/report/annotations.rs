//! Failures as workflow commands, which GitHub Actions shows at their lines.

use std::path::Path;

use super::Report;

/// GitHub shows no more for one step.
const SHOWN: usize = 10;

impl Report {
    /// Returns a command for each of the first failures. `workspace` is the repository's root.
    pub(super) fn annotations(&self, workspace: &Path) -> Vec<String> {
        let findings = self.troubles().filter_map(|case| Some((case, case.finding.as_ref()?)));
        let commands = findings.take(SHOWN).map(|(case, finding)| {
            let file = std::path::absolute(&finding.file).unwrap_or_default();
            let file = file.strip_prefix(workspace).unwrap_or(&file).to_string_lossy();
            let title = format!("{} {}", case.title(), case.verdict.word());
            format!(
                "::error file={},line={},title={}::{}",
                property(&file),
                finding.line,
                property(&title),
                data(&finding.screen(None))
            )
        });
        commands.collect()
    }
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
