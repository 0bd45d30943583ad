//! The `applications` runnable, with a hub, two members, and real sources on loopback.

mod console;
mod flux;
mod handover;
mod helm;
mod kustomize;
mod lifecycle;
mod origin;
mod review;
mod rig;
mod samples;
mod sources;
