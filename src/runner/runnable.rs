use std::sync::Arc;

use super::{BoxError, BoxFuture, Context};
use crate::metrics::Collector;

/// A long-lived task.
pub trait Runnable: Send + Sync + 'static {
    /// Works until it is done, fails, or `context` is cancelled. Cancellation is no error.
    ///
    /// It may be called again after it ended. The future is dropped if it outlasts its runner's exit wait.
    fn run(&self, context: Context) -> BoxFuture<'_, Result<(), BoxError>>;

    /// Its own metrics, beyond the standard ones that [`Context`] feeds.
    fn collectors(&self) -> Vec<Collector> {
        Vec::new()
    }
}

impl<R: Runnable + ?Sized> Runnable for Arc<R> {
    fn run(&self, context: Context) -> BoxFuture<'_, Result<(), BoxError>> {
        R::run(self, context)
    }

    fn collectors(&self) -> Vec<Collector> {
        R::collectors(self)
    }
}

/// A runnable that calls `run` each time it is started.
///
/// ```
/// let idle = kubeapps_tui::runner::from_fn(|context| async move {
///     context.detail("nothing to do");
///     context.cancelled().await;
///     Ok(())
/// });
/// ```
pub fn from_fn<F, Fut>(run: F) -> impl Runnable
where
    F: Fn(Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    FromFn(run)
}

struct FromFn<F>(F);

impl<F, Fut> Runnable for FromFn<F>
where
    F: Fn(Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    fn run(&self, context: Context) -> BoxFuture<'_, Result<(), BoxError>> {
        Box::pin((self.0)(context))
    }
}
