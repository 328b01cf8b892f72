//! Text that is safe to show, and random names.

/// `text` with Secrets' values hidden, and with nothing in it that a terminal would act on.
pub fn plain(text: &str) -> String {
    printable(&super::secrets::scrub(text))
}

/// `text` with its control characters escaped. It is for text whose secrets are hidden already.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for char in text.chars() {
        match char {
            '\n' | '\t' => printable.push(char),
            _ if char.is_control() => printable.extend(char.escape_default()),
            _ => printable.push(char),
        }
    }
    printable
}

/// Returns ten random letters and digits, which is enough to keep the names of two runs apart.
pub(crate) fn random_word() -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(10).collect()
}
