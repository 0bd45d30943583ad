//! The runnables that keep policies and a cluster in step.
