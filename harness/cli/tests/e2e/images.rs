//! Pods run from archives, layouts and a real registry.
