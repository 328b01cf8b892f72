//! The report as one self-contained HTML page. Its script renders the embedded JSON, and never
//! treats any of it as markup.

use super::Report;

impl Report {
    pub(super) fn html(&self) -> std::io::Result<String> {
        // In JSON a `<` can stand only inside a string, where its escape means the same.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        // The page shows these by themselves, where they need no click.
        let mut conclusions = self.conclusions();
        conclusions.retain(|line| self.simulated_lines().all(|simulated| *line != simulated));
        let conclusions = serde_json::to_string(&conclusions)?.replace('<', "\\u003c");
        Ok(format!(
            include_str!("page/page.html"),
            style = include_str!("page/page.css"),
            script = include_str!("page/page.js"),
            headline = self.headline(),
            data = data,
            conclusions = conclusions,
        ))
    }
}
