//! Answers a list as an API server would whose cache is behind.
//!
//! Only a list with `resourceVersion=0` may be answered from such a cache. That is how client-go
//! fills an informer, unless it uses a streaming list.

use http::Uri;

use super::relay::BoxError;
use super::streaming_list::pairs;

const REVISION: &str = "resourceVersion";
const MATCH: &str = "resourceVersionMatch";

/// Whether a list takes the objects as they were at any revision.
pub(super) fn is_allowed(uri: &Uri) -> bool {
    pairs(uri).any(|(key, value)| key == REVISION && value == "0")
}

/// Returns the address of the same list as it was at `revision`.
pub(super) fn at(uri: &Uri, revision: u64) -> Result<Uri, BoxError> {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs(uri).filter(|(key, _)| key != REVISION && key != MATCH))
        .extend_pairs([(REVISION, &*revision.to_string()), (MATCH, "Exact")])
        .finish();
    Ok(format!("{}?{query}", uri.path()).parse()?)
}
