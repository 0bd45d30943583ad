//! Tells a reader which keys of a store changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Key;

/// The keys that changed since its reader last asked, starting with every key in the store.
///
/// A key is held once however often it changes, so a slow reader never holds up the watch and never misses the latest
/// state. Ask the store what a key holds now; nothing means that it was deleted.
pub struct Feed(pub(super) Arc<Pending>);

pub(super) struct Pending {
    keys: Mutex<BTreeSet<Key>>,
    wake: Arc<Notify>,
}

impl Pending {
    pub(super) fn new(wake: Arc<Notify>) -> Self {
        Self { keys: Mutex::default(), wake }
    }

    pub(super) fn mark<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        self.keys.lock().extend(keys.into_iter().cloned());
        self.wake.notify_one();
    }
}

impl Feed {
    /// Waits for a change. No keys means that only the store's [`Freshness`](super::Freshness) may have changed.
    ///
    /// Cancelling the wait loses nothing.
    pub async fn next(&self) -> BTreeSet<Key> {
        self.0.wake.notified().await;
        self.take()
    }

    /// The changes so far, without waiting.
    pub fn take(&self) -> BTreeSet<Key> {
        std::mem::take(&mut self.0.keys.lock())
    }
}
