//! The entries of `ingress`.

use std::sync::Arc;

use futures::FutureExt;

use super::entry::{Argument, Make, Starts};
use super::{Entry, Order, Writing};
use crate::cluster::{Key, Writer};
use crate::ingress::audit::{self, Audit};
use crate::ingress::gateway;
use crate::runner::{BoxError, BoxFuture, Runnable};
use crate::view::{self, Page, Sources};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: audit::NAME,
        argument: Argument::None,
        about: "Finds conflicts, dead backends and bad certificates in Ingresses",
        starts: Starts::Always,
        make: Make::Reader(make_audit),
    },
    Entry {
        name: gateway::NAME,
        argument: Argument::Required("NAMESPACE/GATEWAY"),
        about: "Keeps HTTPRoutes in step with the Ingresses that opt in",
        starts: Starts::OnRequest,
        make: Make::Writer(make_gateway),
    },
];

fn make_audit(Order { sources, .. }: Order) -> Result<Arc<dyn Runnable>, BoxError> {
    Ok(Arc::new(Audit { shared: sources.shared(), cluster: sources.cluster, scope: sources.scope }))
}

fn make_gateway(Order { sources, argument, .. }: Order) -> Result<Arc<dyn Writing>, BoxError> {
    let gateway = gateway::parse_key(&argument).ok_or("name the Gateway as NAMESPACE/GATEWAY")?;
    Ok(Arc::new(IngressGateway { sources, gateway }))
}

struct IngressGateway {
    sources: Sources,
    gateway: Key,
}

impl Writing for IngressGateway {
    fn preview(&self) -> BoxFuture<'_, Result<Page, BoxError>> {
        async {
            let plan = gateway::plan(&self.sources.cluster, &self.sources.scope, &self.gateway).await?;
            Ok(view::ingress::plan_page(&plan, &self.gateway))
        }
        .boxed()
    }

    fn runnable(&self, writer: Writer) -> Arc<dyn Runnable> {
        Arc::new(gateway::controller(&writer, &self.sources.scope, &self.gateway))
    }
}
