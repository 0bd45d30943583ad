//! The entries of `policy`.

use std::path::PathBuf;
use std::sync::Arc;

use super::entry::{Argument, Make, Starts};
use super::{Entry, Order};
use crate::policy::live::{Reader, Scan, Setting, Side};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: Side::Engine.runnable(),
        argument: Argument::None,
        about: "Evaluates the policies on the objects that they match",
        starts: Starts::Always,
        make: Make::Reader(|order| Ok(Arc::new(Scan { setting: setting(&order), live: order.sources.shared() }))),
    },
    Entry {
        name: Side::Reports.runnable(),
        argument: Argument::None,
        about: "Reads the results in policy reports",
        starts: Starts::Always,
        make: Make::Reader(|order| Ok(Arc::new(Reader { setting: setting(&order), live: order.sources.shared() }))),
    },
];

#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub(crate) struct Flags {
    /// A file or folder with policies to apply beside the cluster's (repeatable)
    #[arg(long, value_name = "PATH", value_parser = existing)]
    pub(crate) policies: Vec<PathBuf>,
    /// Let policies read the values of Secrets
    #[arg(long)]
    pub(crate) policy_secrets: bool,
}

fn existing(path: &str) -> std::io::Result<PathBuf> {
    std::fs::metadata(path).map(|_| path.into())
}

fn setting(Order { sources, flags, .. }: &Order) -> Setting {
    Setting {
        cluster: sources.cluster.clone(),
        scope: sources.scope.clone(),
        paths: flags.policy.policies.clone(),
        secrets: flags.policy.policy_secrets,
    }
}
