//! The clusters that syncs write to, and what every step of one sync needs.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::record::{Ledger, Record};
use crate::{
    cluster::{Cluster, Writer},
    delivery::{
        Application, Plan, Programs, Sync, Target,
        api::Method,
        fault::{Fault, Reason},
        marks,
    },
};

/// Each cluster has turns of its own, so one that does not answer holds up only its own syncs.
const SYNCS_A_CLUSTER: usize = 8;

/// What all of the engine's jobs share.
pub(super) struct Base {
    pub hub: Writer,
    pub programs: Programs,
    /// By the namespace of the Applications, which is empty for the hub.
    sites: Mutex<HashMap<(String, Target), Site>>,
}

struct Site {
    turns: Arc<Semaphore>,
    /// With the hash of the kubeconfig that it was made from.
    connection: Option<(String, Cluster)>,
}

impl Base {
    pub fn new(hub: Writer, programs: Programs) -> Self {
        Self { hub, programs, sites: Mutex::default() }
    }

    fn site<T>(&self, namespace: &str, target: &Target, with: impl FnOnce(&mut Site) -> T) -> T {
        let key = (if *target == Target::Hub { "" } else { namespace }.to_owned(), target.clone());
        let new = || Site { turns: Arc::new(Semaphore::new(SYNCS_A_CLUSTER)), connection: None };
        with(self.sites.lock().entry(key).or_insert_with(new))
    }

    pub async fn turn(&self, namespace: &str, target: &Target) -> Option<OwnedSemaphorePermit> {
        self.site(namespace, target, |site| Arc::clone(&site.turns)).acquire_owned().await.ok()
    }

    /// A writer for a cluster. The kubeconfig is read every time, so a new one is used at once.
    pub async fn connect(&self, namespace: &str, target: &Target) -> Result<Writer, Fault> {
        let Target::Member(member) = target else { return Ok(self.hub.clone()) };
        let (hub, unreachable) =
            (self.hub.cluster(), || Reason::ClusterUnreachable.during(format!("reach cluster {target}")));
        let kubeconfig = member.kubeconfig(hub, namespace).await.map_err(unreachable())?;
        let hash = marks::hash(&[&String::from_utf8_lossy(&kubeconfig)]);
        let cluster = match self.site(namespace, target, |site| site.connection.clone()) {
            Some((known, cluster)) if known == hash => cluster,
            _ => hub.member(&member.name, &kubeconfig).await.map_err(unreachable())?,
        };
        cluster.discovery().await.map_err(unreachable())?;
        self.site(namespace, target, |site| site.connection = Some((hash, cluster.clone())));
        Ok(self.hub.on(cluster))
    }
}

/// One Application as a job saw it when it started.
#[derive(Clone)]
pub(super) struct Task {
    pub base: Arc<Base>,
    pub application: Arc<Application>,
    pub plan: Arc<Plan>,
    pub ledger: Arc<Ledger>,
}

impl Task {
    pub fn namespace(&self) -> &str {
        self.application.key.namespace()
    }

    pub async fn connect(&self, target: &Target) -> Result<Writer, Fault> {
        self.base.connect(self.namespace(), target).await
    }

    pub async fn save(&self, record: &Record) -> Result<(), Fault> {
        self.ledger.save(&self.base.hub, record).await
    }

    /// A sync's record, addressed as the plan now has it. A new one starts from what Flux had applied, if it had.
    pub fn record(&self, sync: &Sync) -> Record {
        let (policy, target) = (self.application.policy_name(sync.policy), sync.target.clone());
        match self.ledger.get(&sync.name) {
            Some(record) => Record { policy, target, ..record },
            None => {
                let objects = self.application.status.sync(&sync.name).map(|shown| shown.objects()).unwrap_or_default();
                let (sync, settled) = (sync.name.clone(), objects.len());
                Record {
                    sync,
                    policy,
                    target,
                    prune: false,
                    objects: objects.into_iter().collect(),
                    settled,
                    release: None,
                }
            }
        }
    }

    /// The other syncs that are planned on the same cluster. None once the Application is being deleted.
    pub fn neighbours<'a>(&'a self, sync: &'a str, target: &'a Target) -> impl Iterator<Item = (&'a Sync, Method<'a>)> {
        let planned = self.plan.syncs.iter().filter(|_| !self.application.is_deleting());
        let beside =
            planned.filter(move |other| other.name != sync && other.target.kind_and_name() == target.kind_and_name());
        beside.filter_map(|other| Some((other, other.method(&self.application)?)))
    }
}
