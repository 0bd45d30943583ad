//! The `convert` subcommand.

use std::process::ExitCode;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> color_eyre::Result<ExitCode> {
    color_eyre::eyre::bail!("this command is not built yet")
}
