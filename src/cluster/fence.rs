//! A deadline past which a writer writes no more.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// The time for which a Lease is known to be held. Once it has closed it never opens again.
///
/// It closes by itself, so a process that was frozen finds it closed before its renewal task has run again. It follows
/// the wall clock as well as the monotonic one, which stands still while a laptop sleeps.
#[derive(Debug, Clone)]
pub struct Fence {
    deadline: Arc<Mutex<(Instant, SystemTime)>>,
    closed: CancellationToken,
}

impl Fence {
    /// A fence that is open for this long.
    pub fn open_for(time: Duration) -> Self {
        Self { deadline: Arc::new(Mutex::new(after(time))), closed: CancellationToken::new() }
    }

    /// Keeps it open for this long from now. Returns false if it had closed already.
    pub fn extend(&self, time: Duration) -> bool {
        let open = self.is_open();
        if open {
            *self.deadline.lock() = after(time);
        }
        open
    }

    /// Closes it now.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Whether writes may still go out.
    pub fn is_open(&self) -> bool {
        let (monotonic, wall) = *self.deadline.lock();
        if Instant::now() >= monotonic || SystemTime::now() >= wall {
            self.close();
        }
        !self.closed.is_cancelled()
    }

    /// Waits until it has closed.
    pub async fn closed(&self) {
        while self.is_open() {
            let left = self.deadline.lock().0.saturating_duration_since(Instant::now());
            // No timer follows the wall clock, so it is looked at every second.
            let _ = timeout(left.min(Duration::from_secs(1)), self.closed.cancelled()).await;
        }
    }
}

fn after(time: Duration) -> (Instant, SystemTime) {
    (Instant::now() + time, SystemTime::now() + time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_fence_that_ran_out_cannot_be_extended() {
        let fence = Fence::open_for(Duration::from_secs(10));
        tokio::time::advance(Duration::from_secs(9)).await;
        assert!(fence.extend(Duration::from_secs(10)));
        tokio::time::advance(Duration::from_secs(10)).await;
        assert!(!fence.extend(Duration::from_secs(10)));
        assert!(!fence.is_open());
    }
}
