//! A release's revisions, read from the Secrets that Helm keeps them in. At rest that is all a sync costs.

use std::io::{Read, Write as _};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use crate::{
    cluster::{Cluster, Key, ResourceType, Write, Writer},
    delivery::{
        fault::{Fault, Reason},
        marks::DIGEST,
    },
};

const PAYLOAD_LIMIT: u64 = 128 << 20;

/// From the oldest to the newest.
pub(super) struct History(Vec<Revision>);

pub(super) struct Revision {
    pub number: u64,
    secret: Value,
}

impl History {
    pub async fn read(cluster: &Cluster, release: &Key) -> Result<Self, Fault> {
        let selector = format!("owner=helm,name={}", release.name());
        let secrets = cluster.list(&ResourceType::of::<Secret>(), release.namespace(), &selector).await;
        let secrets = secrets.map_err(|error| {
            let reason =
                if error.status().is_some() { Reason::ReconciliationFailed } else { Reason::ClusterUnreachable };
            reason.during(format!("read the history of release {release}"))(error)
        })?;
        let numbered = |secret: Value| {
            Some(Revision { number: secret["metadata"]["labels"]["version"].as_str()?.parse().ok()?, secret })
        };
        let mut revisions: Vec<_> = secrets.into_iter().filter_map(numbered).collect();
        revisions.sort_by_key(|revision| revision.number);
        Ok(Self(revisions))
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.0.last()
    }

    /// The latest, unless it has been uninstalled.
    pub fn current(&self) -> Option<&Revision> {
        self.latest().filter(|latest| latest.status() != "uninstalled")
    }

    /// The newest revision that worked, since the release was last installed.
    pub fn last_good(&self) -> Option<&Revision> {
        let since_install = self.0.iter().rev().take_while(|revision| revision.status() != "uninstalled");
        since_install
            .filter(|revision| matches!(revision.status(), "deployed" | "superseded"))
            .min_by_key(|one| one.status() != "deployed")
    }
}

impl Revision {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.secret["metadata"]["labels"][name].as_str()
    }

    pub fn status(&self) -> &str {
        self.label("status").unwrap_or_default()
    }

    /// Helm's own record of it: JSON, compressed, and twice in base 64.
    pub fn payload(&self) -> Result<Value, Fault> {
        let decode = || {
            let packed = STANDARD.decode(STANDARD.decode(self.secret["data"]["release"].as_str()?).ok()?).ok()?;
            let mut json = Vec::new();
            GzDecoder::new(packed.as_slice()).take(PAYLOAD_LIMIT).read_to_end(&mut json).ok()?;
            serde_json::from_slice::<Value>(&json).ok().filter(|payload| payload["info"].is_object())
        };
        decode().ok_or_else(|| {
            Reason::ReconciliationFailed.fault(format!("Secret {} is no Helm release", Key::of(&self.secret)))
        })
    }

    /// Marks an operation that was cut short as failed, since Helm touches no release on which one is pending.
    ///
    /// It loses its digest, so that it does not count as a failure of what it was trying.
    pub async fn unlock(&self, writer: &Writer) -> Result<(), Fault> {
        let mut payload = self.payload()?;
        payload["info"]["status"] = "failed".into();
        payload["info"]["description"] = "Interrupted".into();
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        let packed = packer.write_all(payload.to_string().as_bytes()).and_then(|()| packer.finish());
        let packed = packed.map_err(Reason::ReconciliationFailed.during("pack a release"))?;
        let patch = serde_json::json!({
            "metadata": {
                "resourceVersion": self.secret["metadata"]["resourceVersion"],
                "labels": { "status": "failed", DIGEST: null },
            },
            "data": { "release": STANDARD.encode(STANDARD.encode(packed)) },
        });
        let write = Write::merge_patch(&ResourceType::of::<Secret>(), &Key::of(&self.secret), patch);
        writer.send(&write).await.map(drop).map_err(Reason::ReconciliationFailed.during("unlock the release"))
    }
}
