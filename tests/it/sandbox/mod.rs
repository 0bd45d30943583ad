//! The local control plane, its programs and its samples.

mod control_plane;
