//! What the API server asks of an app.

use std::fmt;

use k8s_openapi::api::authentication::v1::UserInfo;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::{Key, ResourceType};

/// What is being done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// It is new.
    Create,
    /// It is replaced or patched.
    Update,
    /// It is deleted.
    Delete,
    /// A connection to it is opened.
    Connect,
}

impl Operation {
    pub(super) const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];

    /// The API's word, such as `CREATE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A write that is about to happen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AdmissionRequest {
    /// The kind, in the version of the objects below.
    pub resource: ResourceType,
    /// The object's namespace and name. The name is empty if the server is yet to generate it.
    pub key: Key,
    /// What is being done.
    pub operation: Operation,
    /// The object as it would be. Null for a deletion.
    pub object: Value,
    /// The object as it is. Null for a creation.
    pub old_object: Value,
    /// Who does it.
    pub user: UserInfo,
    /// Whether nothing will be stored.
    pub dry_run: bool,
}

impl AdmissionRequest {
    /// The creation of `object` by nobody in particular, as a test asks it.
    pub fn create(resource: ResourceType, object: Value) -> Self {
        let (key, user) = (Key::of(&object), UserInfo::default());
        Self { resource, key, operation: Operation::Create, object, old_object: Value::Null, user, dry_run: false }
    }
}

/// One object that is wanted in another version.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConversionRequest {
    /// The object's kind and version.
    pub source: ResourceType,
    /// The same kind, in the wanted version.
    pub target: ResourceType,
    /// The object.
    pub object: Value,
}

impl ConversionRequest {
    /// A request such as the server makes.
    pub fn new(source: ResourceType, target: ResourceType, object: Value) -> Self {
        Self { source, target, object }
    }
}
