//! A user in whose name a request is made.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct User {
    pub name: String,
    pub groups: Vec<String>,
}

impl User {
    /// Returns the headers that ask the API server for impersonation.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let groups = self.groups.iter().map(|group| ("impersonate-group", group.clone()));
        [("impersonate-user", self.name.clone())].into_iter().chain(groups)
    }

    /// Returns the namespace and the name of the ServiceAccount that it stands for, if any.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("system:serviceaccount:")?.split_once(':')
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
