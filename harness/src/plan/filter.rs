//! Which ids a `--filter` selects.

use crate::support::error::{InputError, suggest};

/// The ids that are the filter or start with it, or else match it as a glob, or else hold it.
pub(super) fn select<'a>(filter: &str, ids: &[&'a str]) -> Result<Vec<&'a str>, InputError> {
    let matching = |test: &dyn Fn(&str) -> bool| -> Vec<&str> {
        ids.iter().copied().filter(|id| test(id)).collect()
    };
    let mut chosen = matching(&|id| {
        id.strip_prefix(filter).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    });
    if chosen.is_empty() && filter.contains(['*', '?', '[', '{']) {
        let glob = globset::Glob::new(filter)
            .map_err(|error| InputError::new(format_args!("--filter: {error}")))?
            .compile_matcher();
        chosen = matching(&|id| glob.is_match(id));
    }
    Ok(if chosen.is_empty() { matching(&|id| id.contains(filter)) } else { chosen })
}

/// Says that `filter`, which was given to `flag`, selects nothing, and what may have been meant.
pub(crate) fn selects_nothing(flag: &str, filter: &str, ids: &[&str]) -> String {
    let parts = ids.iter().flat_map(|id| {
        let slashes = || id.match_indices('/').map(|(at, _)| at);
        let (starts, ends) = (slashes().map(|at| &id[..at]), slashes().map(|at| &id[at + 1..]));
        starts.chain(ends).chain(id.split('/')).chain([*id])
    });
    // A case is often given by the name of its file.
    let stem = filter.split(".case.").next().unwrap_or(filter).trim_start_matches("./");
    let hint = match suggest(stem, parts) {
        hint if hint.is_empty() => {
            ids.first().map(|id| format!("; an id looks like `{id}`")).unwrap_or_default()
        }
        hint => hint,
    };
    format!("{flag} `{filter}` selects none of the {} row(s){hint}", ids.len())
}
