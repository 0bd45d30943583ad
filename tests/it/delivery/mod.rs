//! The `applications` runnable, with a hub, two members, and real sources on loopback.

mod flux;
mod helm;
mod kustomize;
mod lifecycle;
mod origin;
mod review;
mod rig;
mod sources;
