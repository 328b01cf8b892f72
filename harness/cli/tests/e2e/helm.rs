//! Charts are installed as Helm would install them.
