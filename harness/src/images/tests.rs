//! Unpacks archives and layouts.
