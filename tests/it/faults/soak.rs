//! Runnables that come and go under churn leave nothing behind.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::cluster::rig::{Rig, config_map, until_level};
use crate::console::namespace_with;
use crate::support::{shared, until_async};

/// `KUBEAPPS_SOAK_ROUNDS=1000` gives the long form.
#[tokio::test(flavor = "multi_thread")]
async fn watches_added_and_removed_under_churn_leave_no_task_connection_or_runnable() {
    let rounds = std::env::var("KUBEAPPS_SOAK_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let (namespace, proxy) = (namespace_with(&["map"]), shared().proxy());
    let rig = Rig::connect(proxy.kubeconfig()).await;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    until_level(shared(), &namespace, &rig.config_maps(&namespace)).await;
    let (tasks_before, connections_before) = (tasks(), proxy.open_connections());

    let done = std::sync::Arc::new(AtomicBool::new(false));
    let (stop, churned) = (done.clone(), namespace.clone());
    let churn = std::thread::spawn(move || {
        for round in (0..rounds * 20).take_while(|_| !stop.load(Ordering::Relaxed)) {
            shared().apply(&config_map(&churned, "map", &round.to_string()).to_string());
        }
    });
    for round in 0..rounds {
        let watch = rig.config_maps(&namespace);
        // Every third is dropped before it has listed.
        if round % 3 != 0 {
            watch.settled().await;
        }
    }
    done.store(true, Ordering::Relaxed);
    churn.join().unwrap();
    // The pool keeps a few idle connections, each with a task.
    until_async("all is as before", async || {
        rig.runner().statuses().len() == 1
            && proxy.open_connections() <= connections_before + 4
            && tasks() <= tasks_before + 4
    })
    .await;
    until_level(shared(), &namespace, &rig.config_maps(&namespace)).await;
}
