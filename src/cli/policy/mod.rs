//! The `policy` subcommand.

mod apply;
mod files;
mod live;
mod offline;
mod setup;
mod table;
mod test;
mod validate;
mod values;

use std::process::ExitCode;

pub(super) use self::files::near_miss;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Apply policies to files or a cluster, as `kyverno apply` does
    Apply(Box<apply::Args>),
    /// Run the tests in some folders, as `kyverno test` does
    Test(test::Args),
    /// Check the policies themselves; exit 1 if one is invalid
    Validate(validate::Args),
}

pub(super) fn run(args: Args) -> color_eyre::Result<ExitCode> {
    let outcome = match args.command {
        Command::Apply(args) => apply::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Validate(args) => return validate::run(args),
    };
    // The Kyverno CLI exits with 1 whatever went wrong.
    Ok(outcome.unwrap_or_else(|error| {
        eprintln!("Error: {}", table::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    }))
}

/// Says something on standard error, which is no part of any report.
fn warn(text: impl std::fmt::Display) {
    eprintln!("warning: {}", table::printable(&text.to_string()));
}
