//! Waiting on conditions.

use std::{
    thread,
    time::{Duration, Instant},
};

/// How long a test waits for anything. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

const PAUSE: Duration = Duration::from_millis(50);

/// The answer of a condition: `true` or `Some` ends the wait.
pub trait Answer {
    type Value;
    fn value(self) -> Option<Self::Value>;
}

impl Answer for bool {
    type Value = ();
    fn value(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Answer for Option<T> {
    type Value = T;
    fn value(self) -> Self {
        self
    }
}

/// Asks `condition` until it holds. `what` completes "timed out waiting until ...".
#[track_caller]
pub fn until<A: Answer>(what: &str, mut condition: impl FnMut() -> A) -> A::Value {
    let started = Instant::now();
    loop {
        if let Some(value) = condition().value() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(PAUSE);
    }
}

/// As [`until`], while the runtime's other tasks go on: `until_async("it is gone", async || ...).await`.
pub async fn until_async<A: Answer>(what: &str, mut condition: impl AsyncFnMut() -> A) -> A::Value {
    let polling = async {
        loop {
            if let Some(value) = condition().await.value() {
                return value;
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap_or_else(|_| panic!("timed out waiting until {what}"))
}
