//! `run` and `install`.

mod install;
mod run;
