//! The `policy` subcommand.

mod validate;

use std::process::ExitCode;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check the policies themselves; exit 1 if one is invalid
    Validate(validate::Args),
}

pub(super) fn run(args: Args) -> color_eyre::Result<ExitCode> {
    match args.command {
        Command::Validate(args) => validate::run(args),
    }
}
