//! Long-lived tasks and the runners that supervise them.
