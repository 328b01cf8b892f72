//! APIServices are proved before a case runs.
