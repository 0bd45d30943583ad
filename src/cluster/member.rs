//! The members of a Fleet.
