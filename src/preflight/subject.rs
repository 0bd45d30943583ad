//! The object of an edit: how it is shown as text, and what can be said of that text without the cluster.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Problem, secret, skeleton};
use crate::cluster::{Key, ResourceType, Served, kinds};
use crate::manifest::{self, Document, FieldPath, Position};

/// Metadata that the server keeps. It is not shown, and an edit leaves it as it is.
const SERVERS_METADATA: &[&str] =
    &["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// kubectl's copy of the whole object on one line. It would match every search first, so it is not shown either.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The object as it was when an edit began. The operator's change is the difference from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Base {
    pub uid: String,
    /// In the form that is [shown](Subject::shown).
    pub object: Arc<Value>,
}

/// What is being edited or created.
#[derive(Clone)]
pub(crate) struct Subject {
    pub resource: ResourceType,
    /// For a new object, the proposed namespace and no name.
    pub key: Key,
    /// Nothing for a new object.
    pub base: Option<Base>,
    /// The kind has a status subresource, so a write to the object cannot change its status.
    status_apart: bool,
}

/// A text as far as it can be judged alone.
pub(crate) struct Reading {
    /// The document, unless one of the problems is an error.
    pub document: Option<Document>,
    pub problems: Vec<Problem>,
}

impl Subject {
    /// An object that is yet to be created.
    pub(crate) fn new(served: &Served, namespace: &str) -> Self {
        let resource = served.resource().clone();
        let key = Key::new(if resource.kind().is_namespaced() { namespace } else { "" }, "");
        Self { resource, key, base: None, status_apart: served.subresources().iter().any(|name| name == "status") }
    }

    /// An object as the cluster holds it.
    pub(crate) fn existing(served: &Served, object: &Value) -> Self {
        let subject = Self { key: Key::of(object), ..Self::new(served, "") };
        Self { base: Some(Base { uid: uid(object).to_owned(), object: subject.shown(object).into() }), ..subject }
    }

    /// The same object, for a text that was made from an earlier version of it.
    pub(crate) fn resumed(self, base: Option<Base>) -> Self {
        Self { base, ..self }
    }

    /// Whether a text that was made from `base` has been applied since, as when the answer to a write was lost.
    pub(crate) fn holds_already(&self, base: Option<&Base>, text: &str) -> bool {
        let current = self.base.as_ref().filter(|current| Some(*current) != base);
        current.zip(self.read(text).document).is_some_and(|(current, text)| self.shown(&text.value) == *current.object)
    }

    pub(crate) fn is_secret(&self) -> bool {
        *self.resource.kind() == kinds::SECRET
    }

    /// The text with which the edit begins.
    pub(crate) fn text(&self) -> String {
        match &self.base {
            Some(base) => manifest::to_yaml(&base.object),
            None => skeleton::of(&self.resource, self.key.namespace()),
        }
    }

    /// An object without what an edit cannot change, and with a Secret's text decoded.
    pub(crate) fn shown(&self, object: &Value) -> Value {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        if self.status_apart {
            fields.remove("status");
        }
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.remove(LAST_APPLIED);
            }
            let is_empty = |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
            metadata.retain(|name, value| !SERVERS_METADATA.contains(&name.as_str()) && !is_empty(value));
        }
        if self.is_secret() {
            // Text that was typed in base64 must compare equal to the same text decoded.
            secret::encode(&mut fields);
            secret::decode(&mut fields);
        }
        fields.into()
    }

    /// The reverse of [`shown`](Self::shown). Its `resourceVersion` and `uid` confine a write to exactly `live`.
    pub(super) fn stored(&self, shown: &Value, live: Option<&Value>) -> Value {
        let mut fields = shown.as_object().cloned().unwrap_or_default();
        if self.is_secret() {
            secret::encode(&mut fields);
        }
        let Some(live) = live else { return fields.into() };
        if let Some(status) = live.get("status").filter(|_| self.status_apart) {
            fields.insert("status".into(), status.clone());
        }
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            for &name in SERVERS_METADATA {
                metadata.extend(live["metadata"].get(name).map(|value| (name.to_owned(), value.clone())));
            }
            if let Some(copy) = live["metadata"]["annotations"].get(LAST_APPLIED)
                && let Value::Object(annotations) = metadata.entry("annotations").or_insert_with(|| Map::new().into())
            {
                annotations.insert(LAST_APPLIED.into(), copy.clone());
            }
        }
        fields.into()
    }

    /// Parses and checks a text. Problems come in the order of their lines.
    pub(crate) fn read(&self, text: &str) -> Reading {
        let (document, mut problems) = match manifest::read(text.as_bytes()).map(<[Document; 1]>::try_from) {
            Err(error) => (None, vec![error.into()]),
            Ok(Ok([document])) => {
                let problems = self.check(&document);
                (Some(document), problems)
            }
            Ok(Err(documents)) => match documents.get(1).map(|second| second.locate(&FieldPath::root())) {
                Some(second) => {
                    (None, vec![Problem::error(second, "a second document begins here; edit one at a time")])
                }
                None => (None, vec![Problem::error(Position::START, "the text is empty")]),
            },
        };
        problems.sort_by_key(|problem| problem.position);
        Reading { document: document.filter(|_| !problems.iter().any(Problem::is_error)), problems }
    }

    pub(super) fn check(&self, document: &Document) -> Vec<Problem> {
        let object = &document.value;
        let at = |field: &str| document.locate(&FieldPath::parse(field));
        if !object.is_object() {
            return vec![Problem::error(at(""), "the text must be a map of fields, such as `kind: ConfigMap`")];
        }
        let repeated = document.duplicate_keys().into_iter();
        let mut problems: Vec<_> = repeated
            .map(|key| Problem::error(key.position, format!("{} is already set on line {}", key.path, key.first.line)))
            .collect();

        let (api_version, kind) = (self.resource.api_version(), self.resource.kind());
        let mut fixed = vec![("apiVersion", api_version.as_str()), ("kind", kind.name())];
        let text = |field: &str| FieldPath::parse(field).get(object).and_then(Value::as_str).unwrap_or_default();
        let mut require = |field| problems.push(Problem::error(at(field), format!("{field} must be given, as text")));
        if self.base.is_some() {
            fixed.extend([("metadata.name", self.key.name()), ("metadata.namespace", self.key.namespace())]);
        } else if text("metadata.name").is_empty() && text("metadata.generateName").is_empty() {
            require("metadata.name");
        } else if kind.is_namespaced() && text("metadata.namespace").is_empty() {
            require("metadata.namespace");
        }
        for (field, expected) in fixed.into_iter().filter(|(field, expected)| text(field) != *expected) {
            problems.push(Problem::error(at(field), format!("{field} must stay {expected:?}")));
        }

        if self.status_apart && object.get("status").is_some() {
            problems.push(Problem::warning(at("status"), "status belongs to the controller and is not sent"));
        }
        let texts = object["stringData"].as_object().filter(|_| self.is_secret());
        for (name, _) in texts.into_iter().flatten().filter(|(_, value)| !value.is_string()) {
            let path = FieldPath::root().key("stringData").key(name);
            problems.push(Problem::error(document.locate(&path), format!("{path} must be text; put it in quotes")));
        }
        problems
    }
}

/// `Ingress shop/web`, or the kind alone for a new object.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource.kind().name())?;
        self.base.as_ref().map_or(Ok(()), |_| write!(f, " {}", self.key))
    }
}

pub(super) fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}
