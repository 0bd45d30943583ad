//! What each sync has put on its cluster, kept in a ConfigMap beside the Application.
//!
//! A record is written before what it lists, and deleted after it. So wherever the process is killed, everything that
//! it has applied is in some record.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Error, Key, ResourceType, Write, Writer},
    delivery::{
        ObjectId, Target,
        fault::{Fault, Reason},
        marks::{self, APPLICATION},
    },
};

/// The format's version is in the key.
const DATA_KEY: &str = "record.v1.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::delivery) struct Record {
    pub sync: String,
    pub policy: String,
    pub target: Target,
    /// Whether its objects go when the sync does.
    pub prune: bool,
    pub objects: BTreeSet<ObjectId>,
    /// How many objects it had when nothing last waited to be pruned.
    pub settled: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
}

/// A Helm release, with all that it takes to uninstall it once its policy is gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::delivery) struct Release {
    pub namespace: String,
    pub name: String,
    pub service_account: Option<String>,
    pub uninstall: Uninstall,
    pub failures: Failures,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::delivery) struct Uninstall {
    pub hooks: bool,
    pub wait: bool,
    pub keep_history: bool,
    pub timeout_seconds: u64,
}

/// The failed attempts at one configuration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::delivery) struct Failures {
    pub attempt: String,
    pub installs: i64,
    pub upgrades: i64,
    /// The failed revision that was last dealt with.
    pub revision: u64,
    pub message: String,
}

impl Release {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

/// The records of one Application.
pub(super) struct Ledger {
    application: Key,
    records: Mutex<BTreeMap<String, Record>>,
}

impl Ledger {
    pub async fn load(hub: &Cluster, application: &Key) -> Result<Self, Error> {
        let selector = format!("{APPLICATION}={}", marks::application(application));
        let mut records = BTreeMap::new();
        for stored in hub.list(&config_maps(), application.namespace(), &selector).await? {
            let record = parse(&stored)?;
            records.insert(record.sync.clone(), record);
        }
        Ok(Self { application: application.clone(), records: Mutex::new(records) })
    }

    pub fn get(&self, sync: &str) -> Option<Record> {
        self.records.lock().get(sync).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.records.lock().keys().cloned().collect()
    }

    /// Writes it if it has changed.
    pub async fn save(&self, writer: &Writer, record: &Record) -> Result<(), Fault> {
        if self.records.lock().get(&record.sync) == Some(record) {
            return Ok(());
        }
        let key = key(&self.application, &record.sync);
        let stored = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "namespace": key.namespace(),
                "name": key.name(),
                "labels": { APPLICATION: marks::application(&self.application) },
            },
            "data": { DATA_KEY: json!(record).to_string() },
        });
        let written = writer.send(&Write::apply(&config_maps(), stored).force()).await;
        written.map_err(Reason::ReconciliationFailed.during(format!("write the record ConfigMap {key}")))?;
        self.records.lock().insert(record.sync.clone(), record.clone());
        Ok(())
    }

    pub async fn forget(&self, writer: &Writer, sync: &str) -> Result<(), Error> {
        match writer.send(&Write::delete(&config_maps(), &key(&self.application, sync), None)).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => self.records.lock().remove(sync),
        };
        Ok(())
    }
}

pub(in crate::delivery) async fn read_record(
    hub: &Cluster,
    application: &Key,
    sync: &str,
) -> Result<Option<Record>, Error> {
    hub.get(&config_maps(), &key(application, sync)).await?.as_ref().map(parse).transpose()
}

/// Deletes an Application's records, and nothing that they list.
pub(in crate::delivery) async fn forget_records(writer: &Writer, application: &Key) -> Result<(), Error> {
    let ledger = Ledger::load(writer.cluster(), application).await?;
    for sync in ledger.names() {
        ledger.forget(writer, &sync).await?;
    }
    Ok(())
}

fn config_maps() -> ResourceType {
    ResourceType::of::<ConfigMap>()
}

fn key(application: &Key, sync: &str) -> Key {
    Key::new(application.namespace(), &format!("kubeapps-tui.{sync}.{:.10}", marks::hash(&[application.name(), sync])))
}

fn parse(stored: &Value) -> Result<Record, Error> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::Unreadable(format!("the record in ConfigMap {}: {cause}", Key::of(stored)))
    };
    let text = stored["data"][DATA_KEY].as_str().ok_or_else(|| unreadable(&"it is of another version"))?;
    serde_json::from_str(text).map_err(|error| unreadable(&error))
}
