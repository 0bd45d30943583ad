//! The connection to one cluster.
