//! Reads a file and parses its YAML documents.

use std::io::Read;
use std::path::Path;

use super::{Node, Repeats, Slips, parse};
use crate::support::error::{InputError, Position};

/// The largest file that is read.
const MAX_BYTES: u64 = 128 << 20;
/// The largest file that is looked into only to tell what it is.
const MAX_GLANCED: u64 = 1 << 20;

/// What a file holds.
pub(crate) struct Parsed {
    /// The documents that are not empty.
    pub documents: Vec<Node>,
    pub slips: Slips,
}

impl Parsed {
    /// The only document of the file at `path`, which is in one of our own formats.
    pub fn only(self, path: &Path) -> Result<Node, InputError> {
        let mut documents = self.documents.into_iter();
        match (documents.next(), documents.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => Err(Position::whole(path).error("the file is empty")),
            (_, Some(second)) => {
                Err(second.at.error("a second document starts here, but this file holds only one"))
            }
        }
    }
}

pub(crate) fn load(path: &Path, repeats: Repeats) -> Result<Parsed, InputError> {
    load_text(&read_text(path)?, path, repeats)
}

/// Parses a `text` that was made from the file at `path`.
pub(crate) fn load_text(text: &str, path: &Path, repeats: Repeats) -> Result<Parsed, InputError> {
    parse::documents(text, Position::whole(path), repeats)
}

pub(crate) fn read_text(path: &Path) -> Result<String, InputError> {
    let file = Position::whole(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| file.error(format_args!("cannot read this file: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(file
            .error(format_args!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1;
        return Err(
            Position { line, ..file }.error("this line is not UTF-8; save the file as UTF-8")
        );
    }
    if let Some(index) = text.lines().position(|line| line.contains('\0')) {
        return Err(Position { line: index + 1, ..file }
            .error("this line has a NUL character; save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Every document of a file that is not empty.
pub(crate) fn read(path: &Path, repeats: Repeats) -> Result<Vec<Node>, InputError> {
    Ok(load(path, repeats)?.documents)
}

/// The only document of a file in one of our own formats.
pub(crate) fn read_one(path: &Path) -> Result<Node, InputError> {
    load(path, Repeats::Refuse)?.only(path)
}

/// Whether a file's name ends as that of a YAML file does.
pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| ["yaml", "yml"].iter().any(|end| it.eq_ignore_ascii_case(end)))
}

/// Reads a small file of any format, so that the caller can tell what it is. Returns `None` if it
/// is large or cannot be read.
pub(crate) fn glance(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_GLANCED)?;
    Some(encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.into_owned())
}
