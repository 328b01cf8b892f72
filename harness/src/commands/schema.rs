//! Prints the JSON Schemas of the files that Seaworthy reads and writes.

use std::fmt;

use schemars::generate::SchemaSettings;

use crate::format::schemas;
use crate::report::Report;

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
    /// Returns the JSON Schema of such a file.
    pub fn schema(self) -> String {
        let schema = match self {
            Self::Case => schemas::case(),
            Self::Suite => schemas::suite(),
            Self::System => schemas::system(),
            Self::Report => {
                SchemaSettings::draft07().into_generator().into_root_schema_for::<Report>()
            }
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
