//! What a failed deployment leaves behind.
