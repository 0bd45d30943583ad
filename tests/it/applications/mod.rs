//! The Applications view, and logs.

mod kubelet;
mod logs;
mod view;
