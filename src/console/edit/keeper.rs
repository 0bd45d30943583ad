//! Saves and checks the text on a thread of its own, so that neither a slow disk nor a long text delays a key.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::drafts::{Draft, Kept, Slot};
use crate::cluster::files::holds_secret;
use crate::preflight::{Inspector, Problem, Severity, Subject};

/// While something is loading, the text is checked again after this long, and then ever more seldom.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// What loads sooner than this is not worth a word.
const QUIET: Duration = Duration::from_millis(400);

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
    pub(super) fn start(
        inspector: Arc<Inspector>,
        subject: Subject,
        mut slot: Slot,
        report: impl Fn(Checked) + Send + 'static,
    ) -> Self {
        let (jobs, waiting) = mpsc::channel();
        let thread = thread::spawn(move || {
            let untouched = subject.text();
            let mut next = None;
            while let Some(job) = next.take().or_else(|| waiting.recv().ok()) {
                let Job::Keep(revision, draft) = waiting.try_iter().last().unwrap_or(job) else {
                    slot.clear();
                    continue;
                };
                let text = draft.text.clone();
                let kept = (text != untouched).then(|| slot.save(draft, subject.is_secret() || names_a_secret(&text)));
                if kept.is_none() {
                    slot.clear();
                }
                let mut pause = FIRST_PAUSE;
                loop {
                    let mut found = inspector.inspect_text(&subject, &text);
                    let hushed = found.early && pause < QUIET;
                    found.problems.retain(|problem| !hushed || problem.severity != Severity::Unknown);
                    report(Checked { revision, problems: found.problems, kept: kept.clone() });
                    match found.early.then(|| waiting.recv_timeout(pause)) {
                        Some(Err(mpsc::RecvTimeoutError::Timeout)) => pause = LONGEST_PAUSE.min(pause * 2),
                        Some(Ok(job)) => {
                            next = Some(job);
                            break;
                        }
                        _ => break,
                    }
                }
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

/// Whether a Secret was pasted into another object's text. That text need not parse, so this also goes by its look; a
/// nested `kind: Secret` is only a reference.
fn names_a_secret(text: &str) -> bool {
    let is_list = text.lines().any(|line| line.starts_with("items:"));
    let is_kind = |(at, _): (usize, &str)| {
        let (before, after) = (text[..at].rsplit('\n').next().unwrap_or_default(), &text[at + "Secret".len()..]);
        let Some(key) = before.trim_end_matches([' ', '"', '\'']).strip_suffix(':') else { return false };
        let margin = key.strip_suffix("kind").map(|it| if is_list { it.trim_start_matches([' ', '-']) } else { it });
        let is_top = margin.is_some_and(|margin| margin.is_empty() || margin.starts_with('{'));
        (is_top || key.trim_end().ends_with("\"kind\"")) && !after.starts_with(char::is_alphanumeric)
    };
    text.contains("Secret") && (text.match_indices("Secret").any(is_kind) || holds_secret(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_in_every_style_and_a_reference_to_one_is_not() {
        for text in [
            "a: [\nkind: Secret # of the shop\n",
            "{apiVersion: v1, kind: Secret, stringData: {pin: 12",
            "{\n    \"kind\":  \"Secret\",\n",
            "  apiVersion: v1\n  kind: Secret\n",
            "items:\n- kind: 'Secret'\n  data: {",
        ] {
            assert!(names_a_secret(text), "{text}");
        }
        for text in ["kind: SecretStore\n", "kind: A\nfrom:\n- kind: Secret\n", "kind: A\nfrom: {kind: Secret}\n"] {
            assert!(!names_a_secret(text), "{text}");
        }
    }
}
