//! Reads and sets the fields that k8s-openapi makes optional in only some of its versions. The
//! program that uses this library chooses the version.

/// Returns the value of such a field.
pub(crate) fn read<T>(field: impl Into<Option<T>>) -> Option<T> {
    field.into()
}

/// Returns what such a field is set to, so that it has this value.
pub(crate) fn field<T, Field: From<T>>(value: T) -> Field {
    value.into()
}
