//! The `initializers` runnable. No API server has served them since 1.13, so a stand-in does.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Home, shared};

const ARGS: [&str; 4] = ["--view", "webhooks", "--run", "initializers"];

#[test]
fn a_present_day_cluster_has_them_disabled() {
    Home::new().launch(&ARGS).kubeconfig(shared().kubeconfig()).terminal().wait_for("Initializers  disabled");
}

/// Serves no kind but the initializers, and those only while `healthy`.
fn serve(listener: TcpListener, healthy: Arc<AtomicBool>) {
    for mut stream in listener.incoming().flatten() {
        let head =
            Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        let item = |name, names: &[&str]| json!({"metadata": {"name": name}, "initializers": Vec::from_iter(names.iter().map(|name| json!({"name": name})))});
        let (status, body) = match head.first().is_some_and(|line| line.contains("/v1alpha1/initializerconfigurations"))
        {
            false => {
                (200, json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "items": []}))
            }
            true if !healthy.load(Ordering::Relaxed) => (500, json!({"message": "etcd is away"})),
            true => (
                200,
                json!({"metadata": {}, "items": [item("b", &["third.io"]), item("a", &["zfirst.io", "second.io"])]}),
            ),
        };
        _ = write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n{body}");
    }
}

#[test]
fn the_view_shows_the_merged_list_and_when_it_is_not_ready() {
    let (listener, healthy) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(true)));
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "old",
        "clusters": [{"name": "old", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "contexts": [{"name": "old", "context": {"cluster": "old"}}],
    });
    let (home, switch) = (Home::new(), Arc::clone(&healthy));
    std::thread::spawn(move || serve(listener, switch));
    let terminal =
        home.launch(&ARGS).kubeconfig(home.write("kubeconfig", kubeconfig.to_string())).size(160, 30).terminal();

    let screen = terminal.wait_for("third.io");
    assert!(["zfirst.io", "second.io", "third.io"].map(|name| screen.find(name).unwrap()).is_sorted(), "{screen}");
    healthy.store(false, Ordering::Relaxed);
    assert!(!terminal.wait_for("not ready: etcd is away").contains("third.io"));
    healthy.store(true, Ordering::Relaxed);
    terminal.wait_for("3 in the merged list");
}
