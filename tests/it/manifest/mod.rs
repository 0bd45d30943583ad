//! The reader and the writer, with kubectl as the judge.

mod files;
mod generate;
mod kubectl;
