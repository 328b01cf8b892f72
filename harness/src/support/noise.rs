//! Generates random text from the tokens of a format, to fuzz its parser.

/// Returns `count` texts made of `pieces`. The seed is fixed, so they are the same on every run.
pub(crate) fn texts(pieces: &[&str], count: usize) -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(3);
    let text =
        move || (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
    std::iter::repeat_with(text).take(count)
}

/// Returns random text made of the pieces of YAML and of templates.
pub(crate) fn templates(count: usize) -> impl Iterator<Item = String> {
    const PIECES: &[&str] = &[
        "${{", "}}", "$", "{", "}", "[", "]", ": ", "- ", "\n", "  ", "'", "\"", "\\", "&a ", "*a",
        "<<", "? ", ",", "!!int ", "0x", "1", "e", ".", "é", "row", "|", "#", "---", "(", ")",
    ];
    texts(PIECES, count)
}
