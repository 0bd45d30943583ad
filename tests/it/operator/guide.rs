//! The app of `docs/writing-an-app.md`.

use kubeapps_tui::operator::{Address, Method, Server};
use kubeapps_tui::runner::CancellationToken;
use serde_json::json;

use super::counter;
use super::rig::{call, cluster, token};
use crate::support::until;

#[test]
fn the_guide_shows_exactly_the_code_that_is_compiled_here() {
    let blocks = include_str!("../../../docs/writing-an-app.md").split("```rust\n").skip(1);
    let shown = Vec::from_iter(blocks.map(|block| block.split("```").next().unwrap())).join("\n");
    assert_eq!(shown, include_str!("counter.rs"));
    let _compiled = counter::main;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_guides_app_refuses_counts_and_answers() {
    let (server, stop) = (Server::at(Address::loopback()), CancellationToken::new());
    let running = tokio::spawn(counter::run(cluster().kubeconfig(), server.clone(), stop.clone()));
    let namespace = cluster().namespace("guide");
    let create = |body: &str, dry_run: &str| {
        let text = json!({ "apiVersion": "counter.example.com/v1", "kind": "Text", "metadata": { "name": "a" }, "spec": { "body": body } });
        cluster().try_kubectl(&["create", "--validate=false", dry_run, "-n", &namespace, "-f", "-"], &text.to_string())
    };
    until("six words are refused", || {
        create("1 2 3 4 5 6", "--dry-run=server").stderr.contains("a text has at most 5 words")
    });
    create("hello wide world", "--dry-run=none").success();
    until("they are counted", || cluster().get(&["text", "a", "-n", &namespace])["status"]["words"] == 3);

    let user = cluster().user("reader");
    cluster().grant(&user, Some(&namespace), &["get"], &["texts/words.counter.example.com"]);
    let path = format!("/apis/counter.example.com/v1/namespaces/{namespace}/texts/a/words");
    assert_eq!(
        call(&server, Method::GET, &path, Some(&token(&user)), "").await,
        (200, json!(["hello", "wide", "world"]))
    );
    assert_eq!(call(&server, Method::GET, &path.replace("/a/", "/b/"), Some(&token(&user)), "").await.0, 404);

    stop.cancel();
    running.await.unwrap().unwrap();
    assert!(cluster().get(&["validatingwebhookconfiguration", "kubeapps-tui.counter"]).is_null());
}
