//! Where things are kept between runs.

use std::path::PathBuf;

use super::error::{Doing, Error};

/// `SEAWORTHY_CACHE`, or else `seaworthy` in the user's cache directory.
pub fn cache_dir() -> Result<PathBuf, Error> {
    let set = std::env::var_os("SEAWORTHY_CACHE").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let dir = set.or_else(|| Some(dirs::cache_dir()?.join("seaworthy")));
    let dir = dir.ok_or_else(|| {
        Error::Setup("this user has no cache directory; set SEAWORTHY_CACHE".into())
    })?;
    std::path::absolute(dir).doing("find the cache directory")
}
