//! Checks of the policies themselves.
