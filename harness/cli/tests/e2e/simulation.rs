//! What the simulated cluster does, and what it says about itself.
