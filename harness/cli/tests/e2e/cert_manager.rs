//! The stand-in for cert-manager.
