//! Pods that really run on `local`.
