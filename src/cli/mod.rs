//! The command line: one file per subcommand.

mod policy;
mod sandbox;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit code for wrong usage and unreadable input.
const USAGE: u8 = 2;

#[derive(Parser)]
#[command(name = "kubeapps-tui", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a local control plane with samples, and print the path of its kubeconfig
    Sandbox(sandbox::Args),
    /// Apply, test and validate Kyverno and Kubernetes policies
    Policy(policy::Args),
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Sandbox(args) => sandbox::run(args),
        Command::Policy(args) => policy::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(USAGE)
    })
}
