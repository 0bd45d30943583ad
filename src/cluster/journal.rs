//! The local record of writes: one JSON object a line, in files of bounded size.
//!
//! The operator's changes and the runnables' have a file each, so that a busy controller never pushes out an edit.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write as _};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{Unsaved, holds_secret};
use super::write::Verb;
use super::{Cluster, Error, Key, ResourceType, Write, Written, kinds};

const VERSION: u32 = 1;
/// A file that has reached this size replaces its predecessor, and a new one begins.
const FILE_LIMIT: u64 = 8 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    version: u32,
    pub(crate) at: Timestamp,
    pub(crate) context: String,
    pub(crate) server: String,
    /// The runnable that wrote, or nothing for the operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    runnable: Option<String>,
    #[serde(flatten)]
    pub(crate) action: Action,
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Action {
    Write {
        verb: Verb,
        api_version: String,
        kind: String,
        namespace: String,
        name: String,
        subresource: Option<String>,
        /// The file that was written in a cluster's place. `before` and `after` are then the document's text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<PathBuf>,
    },
    Launch {
        program: String,
        purpose: String,
    },
    /// A call to an app's route. Its query and body may hold secrets.
    Route {
        method: String,
        kind: String,
        namespace: String,
        name: String,
        path: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outcome {
    Done,
    Failed(String),
    /// No answer came, so it may or may not have happened.
    Unknown,
}

impl Action {
    pub(super) fn of(write: &Write) -> Self {
        Self::Write {
            verb: write.verb,
            api_version: write.resource.api_version(),
            kind: write.resource.kind().name().to_owned(),
            namespace: write.key.namespace().to_owned(),
            name: write.key.name().to_owned(),
            subresource: write.subresource.clone(),
            file: None,
        }
    }

    pub(super) fn in_file(path: &Path, verb: Verb, resource: &ResourceType, key: &Key) -> Self {
        Self::Write {
            verb,
            api_version: resource.api_version(),
            kind: resource.kind().name().to_owned(),
            namespace: key.namespace().to_owned(),
            name: key.name().to_owned(),
            subresource: None,
            file: Some(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())),
        }
    }
}

pub(super) struct Journal {
    pub(super) folder: PathBuf,
}

impl Journal {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn append(&self, entry: &Entry) -> io::Result<()> {
        let name = if entry.runnable.is_some() { "runnables" } else { "operator" };
        let file = |ending| self.folder.join(format!("{name}.{ending}"));
        let open = |path| OpenOptions::new().create(true).append(true).mode(0o600).open(path);
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // Two consoles share the files.
        let lock = open(file("lock"))?;
        lock.lock()?;
        if fs::metadata(file("jsonl")).is_ok_and(|found| found.len() >= FILE_LIMIT) {
            fs::rename(file("jsonl"), file("old.jsonl"))?;
        }
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        let mut current = open(file("jsonl"))?;
        let length = current.metadata()?.len();
        // Half a line, left by a full disk, would spoil the next entry too.
        current.write_all(&line).or_else(|error| current.set_len(length).and(Err(error)))
    }
}

impl Cluster {
    /// The operator's entries from every context, the oldest first. Lines that cannot be read are passed over. It blocks.
    pub(crate) fn operator_journal(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for path in self
            .0
            .journal
            .iter()
            .flat_map(|journal| ["operator.old.jsonl", "operator.jsonl"].map(|name| journal.folder.join(name)))
        {
            if path.try_exists()? {
                let bytes = fs::read(path)?;
                entries.extend(
                    bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok()),
                );
            }
        }
        entries.retain(|entry| entry.version == VERSION);
        Ok(entries)
    }
}

/// The entry for a write under way. If it is dropped before the end, the outcome is recorded as unknown.
pub(super) struct Note<'a>(Option<(&'a Journal, Entry)>);

impl<'a> Note<'a> {
    pub(super) fn begin(cluster: &'a Cluster, runnable: Option<&str>, action: Action) -> Self {
        Self(cluster.0.journal.as_ref().map(|journal| {
            let entry = Entry {
                version: VERSION,
                at: Timestamp::now(),
                context: cluster.context().to_owned(),
                server: cluster.server().to_owned(),
                runnable: runnable.map(str::to_owned),
                action,
                outcome: Outcome::Unknown,
                before: None,
                after: None,
            };
            (journal, entry)
        }))
    }

    pub(super) fn end(mut self, write: &Write, outcome: &Result<Written, Error>) -> io::Result<()> {
        let Some((journal, mut entry)) = self.0.take() else { return Ok(()) };
        let secret = *write.resource.kind() == kinds::SECRET;
        entry.outcome = match outcome {
            Ok(_) => Outcome::Done,
            Err(Error::Unreachable(_) | Error::Unreadable(_) | Error::Fenced) => Outcome::Unknown,
            Err(error) if error.code().is_some_and(|code| code > 500) => Outcome::Unknown,
            // A refusal may quote the value that it refuses.
            Err(Error::Refused(status)) if secret => Outcome::Failed(format!("{} {}", status.code, status.reason)),
            Err(error) => Outcome::Failed(error.to_string()),
        };
        if entry.runnable.is_none() && !secret && !matches!(entry.outcome, Outcome::Failed(_)) {
            let after = outcome.as_ref().ok().filter(|_| write.verb != Verb::Delete).map(|written| &written.object);
            (entry.before, entry.after) = (write.before.as_ref().map(trimmed), after.map(trimmed));
        }
        journal.append(&entry)
    }

    pub(super) fn saved(mut self, texts: [&str; 2], outcome: &Result<(), Unsaved>) -> io::Result<()> {
        let Some((journal, mut entry)) = self.0.take() else { return Ok(()) };
        entry.outcome = outcome.as_ref().map_or_else(|error| Outcome::Failed(error.to_string()), |()| Outcome::Done);
        if outcome.is_ok() && !texts.into_iter().any(holds_secret) {
            [entry.before, entry.after] = texts.map(|text| (!text.is_empty()).then(|| text.into()));
        }
        journal.append(&entry)
    }

    /// For what ends with a status of its own: a program or a route.
    pub(super) fn ended(mut self, succeeded: bool, status: impl ToString) {
        if let Some((_, entry)) = &mut self.0 {
            entry.outcome = if succeeded { Outcome::Done } else { Outcome::Failed(status.to_string()) };
        }
    }
}

impl Drop for Note<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|(journal, entry)| journal.append(&entry)) {
            tracing::warn!(%error, "cannot write the journal");
        }
    }
}

fn trimmed(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(runnable: Option<&str>, purpose: String) -> Entry {
        Entry {
            version: VERSION,
            at: Timestamp::UNIX_EPOCH,
            context: "c".into(),
            server: "s".into(),
            runnable: runnable.map(str::to_owned),
            action: Action::Launch { program: "helm".into(), purpose },
            outcome: Outcome::Done,
            before: None,
            after: None,
        }
    }

    #[test]
    fn a_busy_runnable_stays_within_the_limit_and_spares_the_operators_entries() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(folder.path().to_owned());
        journal.append(&entry(None, "mine".into())).unwrap();
        for _ in 0..30 {
            journal.append(&entry(Some("busy"), "x".repeat(1 << 20))).unwrap();
        }
        let total: u64 = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(total < 2 * FILE_LIMIT + (2 << 20), "{total}");
        assert!(fs::read_to_string(folder.path().join("operator.jsonl")).unwrap().contains("mine"));
    }
}
