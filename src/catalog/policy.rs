//! The entries of `policy`.

use std::path::PathBuf;
use std::sync::Arc;

use super::entry::{Argument, Make, Starts};
use super::{Entry, Order, Writing};
use crate::cluster::Writer;
use crate::policy::live::{Generator, Publisher, Reader, Scan, Setting, Side};
use crate::runner::{BoxError, BoxFuture, Runnable};
use crate::view::{Page, policies};

const REPORTS: &str = "policy-reports";
const GENERATE: &str = "policy-generate";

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
    Entry {
        name: REPORTS,
        argument: Argument::None,
        about: "Publishes policy results as reports",
        starts: Starts::OnRequest,
        make: Make::Writer(|order| Ok(Arc::new(Reports(setting(&order))))),
    },
    Entry {
        name: GENERATE,
        argument: Argument::None,
        about: "Runs generate and mutate-existing rules",
        starts: Starts::OnRequest,
        make: Make::Writer(|order| Ok(Arc::new(Generate(setting(&order))))),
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
    /// Start policy-reports and policy-generate even where Kyverno runs
    #[arg(long)]
    beside_kyverno: bool,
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
        beside_kyverno: flags.policy.beside_kyverno,
    }
}

/// For a preview's dry runs, which must be made as the field manager that will write.
fn previewer(setting: &Setting, name: &str) -> Writer {
    setting.cluster.writer(&format!("kubeapps-tui-{name}"))
}

struct Reports(Setting);

impl Writing for Reports {
    fn preview(&self) -> BoxFuture<'_, Result<Page, BoxError>> {
        let publisher = Publisher { setting: self.0.clone(), writer: previewer(&self.0, REPORTS) };
        Box::pin(async move { Ok(policies::preview(publisher.preview().await?)) })
    }

    fn runnable(&self, writer: Writer) -> Arc<dyn Runnable> {
        Arc::new(Publisher { setting: self.0.clone(), writer })
    }
}

struct Generate(Setting);

impl Writing for Generate {
    fn preview(&self) -> BoxFuture<'_, Result<Page, BoxError>> {
        let generator = Generator { setting: self.0.clone(), writer: previewer(&self.0, GENERATE) };
        Box::pin(async move { Ok(policies::preview(generator.preview().await?)) })
    }

    fn runnable(&self, writer: Writer) -> Arc<dyn Runnable> {
        Arc::new(Generator { setting: self.0.clone(), writer })
    }
}
