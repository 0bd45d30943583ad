//! The `install` subcommand.

use std::process::ExitCode;

use super::Connection;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args, _before: Connection) -> color_eyre::Result<ExitCode> {
    color_eyre::eyre::bail!("this command is not built yet")
}
