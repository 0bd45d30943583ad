//! The local control plane, its programs and its samples.

mod command;
mod control_plane;
mod crds;
mod install;
mod processes;
mod samples;
mod stand_ins;
