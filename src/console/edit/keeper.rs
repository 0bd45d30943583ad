//! Saves and checks the text on a thread of its own, so that neither a slow disk nor a long text delays a key.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use super::drafts::{Draft, Kept, Slot};
use crate::preflight::{Problem, Subject};

/// What became of one revision of the text.
pub(super) struct Checked {
    pub revision: u64,
    pub problems: Vec<Problem>,
    /// Nothing if the text is as it began, and so is no draft.
    pub kept: Option<Kept>,
}

enum Job {
    Keep(u64, Draft),
    Forget,
}

/// Only the newest waiting job runs. Dropping the keeper waits for that job, so quitting loses no key.
pub(super) struct Keeper {
    jobs: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
}

impl Keeper {
    pub(super) fn start(subject: Subject, mut slot: Slot, report: impl Fn(Checked) + Send + 'static) -> Self {
        let (jobs, waiting) = mpsc::channel();
        let thread = thread::spawn(move || {
            let untouched = subject.text();
            while let Ok(job) = waiting.recv() {
                let Job::Keep(revision, draft) = waiting.try_iter().last().unwrap_or(job) else {
                    slot.clear();
                    continue;
                };
                let text = draft.text.clone();
                let kept = (text != untouched).then(|| slot.save(draft, subject.is_secret() || names_a_secret(&text)));
                if kept.is_none() {
                    slot.clear();
                }
                report(Checked { revision, problems: subject.read(&text).problems, kept });
            }
        });
        Self { jobs: Some(jobs), thread: Some(thread) }
    }

    pub(super) fn keep(&self, revision: u64, draft: Draft) {
        self.send(Job::Keep(revision, draft));
    }

    pub(super) fn forget(&self) {
        self.send(Job::Forget);
    }

    /// Waits for the last job.
    pub(super) fn finish(&mut self) {
        self.jobs = None;
        self.thread.take().map(JoinHandle::join);
    }

    fn send(&self, job: Job) {
        self.jobs.as_ref().map(|jobs| jobs.send(job));
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.finish();
    }
}

/// Whether a Secret was pasted into another object's text. That text need not parse, so this goes by its look; a
/// nested `kind: Secret` is only a reference.
fn names_a_secret(text: &str) -> bool {
    let is_kind =
        |line: &str| line.strip_prefix("kind:").is_some_and(|kind| kind.trim().trim_matches(['"', '\'']) == "Secret");
    text.lines().any(is_kind) || text.contains("\"kind\": \"Secret\"") || text.contains("\"kind\":\"Secret\"")
}
