//! An edit of a document in a file. Its text is the file's own, so comments and order need no care.

use std::io;
use std::path::Path;

use serde_json::Value;

use super::change::Change;
use super::{Decision, Meanwhile, Outcome, Problem, Request, Verdict};
use crate::cluster::files::Passage;
use crate::cluster::{Cluster, Error, Key};
use crate::manifest::{self, Conflict, Diff, FieldPath, Side};

/// The operator's text against the file as it is now.
pub(super) struct Comparison {
    pub diff: Diff,
    pub meanwhile: Meanwhile,
    pub verdict: Verdict,
    pub change: Change,
    pub passage: Passage,
}

/// Others' changes to the rest of the file are kept. One to the same document is a conflict, taken as a whole.
pub(super) fn compare(request: &Request, path: &Path) -> Result<Comparison, Problem> {
    let Request { cluster, subject, text, .. } = request;
    let passage = match cluster.files().map(|files| files.passage(path, subject.resource.kind(), &subject.key)) {
        Some(Ok(Some(passage))) => passage,
        Some(Err(error)) => return Err(failure(path, &error)),
        _ => return Err(Problem::error(None, format!("{} no longer holds a readable {subject}", path.display()))),
    };
    let (base, theirs) = (subject.text(), passage.text());
    let mut decisions = Vec::new();
    if theirs != base && theirs != *text && base != *text {
        let [base, ours, theirs] = [&base, text, &theirs].map(|text| Some(Value::from(text.as_str())));
        let conflict = Conflict { path: FieldPath::root(), base, ours, theirs };
        let side = request.decisions.iter().find(|known| known.conflict == conflict).and_then(|known| known.side);
        decisions.push(Decision { conflict, side });
    }
    let verdict = match decisions.first().map(|decision| decision.side) {
        _ if theirs == *text || base == *text => Verdict::Unchanged,
        Some(None) => Verdict::Undecided,
        Some(Some(Side::Theirs)) => Verdict::Unchanged,
        _ => Verdict::Writable,
    };
    let diff = if verdict == Verdict::Unchanged { Diff::new() } else { manifest::diff(&theirs, text) };
    let meanwhile =
        if theirs == base { Meanwhile::Nothing } else { Meanwhile::Changed(manifest::diff(&base, &theirs)) };
    let live = subject.base.as_ref().map(|base| Value::clone(&base.object));
    let change = Change { before: live.clone(), live, after: Some(request.document.value.clone()), decisions };
    Ok(Comparison { diff, meanwhile, verdict, change, passage })
}

pub(super) fn write(
    cluster: &Cluster,
    path: &Path,
    passage: &Passage,
    key: &Key,
    text: &str,
) -> Result<Outcome, Error> {
    if cluster.is_read_only() {
        return Err(Error::ReadOnly);
    }
    Ok(match passage.replace(text) {
        Ok(true) => {
            cluster.files().inspect(|files| _ = files.reread());
            Outcome::Applied { key: key.clone(), merged: false, warnings: Vec::new() }
        }
        Ok(false) => Outcome::Overtaken,
        Err(error) => Outcome::Refused(vec![failure(path, &error)]),
    })
}

fn failure(path: &Path, error: &io::Error) -> Problem {
    Problem::error(None, format!("{} cannot be saved: {error}", path.display()))
}
