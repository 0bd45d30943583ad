//! Logs through the real API server, and the other keys of workloads.

use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::view::create;
use crate::console::{open, wait_for_row, wait_selected};
use crate::support::{Home, keys, shared, until};

fn deployment(namespace: &str) -> Value {
    let containers = ["web", "proxy"].map(|name| json!({"name": name, "image": "web.test/web"}));
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers}});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    create(
        shared(),
        namespace,
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}),
        Value::Null,
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workloads_logs_are_followed_across_pods_and_breaks_with_container_choice_previous_and_search() {
    let (namespace, kubelet) = (shared().namespace("logs"), Kubelet::start().await);
    let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}}});
    create(shared(), "", json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": namespace}}), status);
    let mut pod = deployment(&namespace)["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"], pod["spec"]["nodeName"]) = ("v1".into(), "Pod".into(), namespace.as_str().into());
    let mut add_pod = |name: &str| {
        pod["metadata"]["name"] = name.into();
        create(shared(), &namespace, pod.clone(), Value::Null);
    };
    add_pod("web-one");
    let terminal = open(&Home::new(), &namespace, "deployments", &[]);
    terminal.send("l");
    terminal.wait_for("started: web in web-one");
    kubelet.write("\x1b[32mgreen\x1b[0m and \x1b[2Jhostile");
    terminal.wait_for(r"green and \x1b[2Jhostile");
    kubelet.break_off();
    kubelet.write("after the break");
    assert_eq!(terminal.wait_for("after the break").matches("hostile").count(), 1);

    add_pod("web-two");
    wait_for_row(&terminal, &["two after the break"]);
    terminal.send(["oproxy", keys::ENTER].concat());
    terminal.wait_until("the other container shows", |screen| {
        screen.contains("proxy in web-two") && !screen.contains("web in web-")
    });
    terminal.send("p");
    terminal.wait_for("crashed: proxy in web-one");
    terminal.send(["/web-two", keys::ENTER].concat());
    wait_selected(&terminal, "crashed: proxy in web-two");
}

#[test]
fn scaling_and_restarting_go_through_the_review() {
    let namespace = shared().namespace("scale");
    deployment(&namespace);
    let spec = || shared().get(&["deployment", "-n", &namespace, "web"])["spec"].take();
    let terminal = open(&Home::new(), &namespace, "deployments", &[]);
    terminal.send(["S5", keys::ENTER].concat());
    wait_for_row(&terminal, &["+", "replicas: 5"]);
    terminal.wait_for("Enter apply");
    assert_eq!(spec()["replicas"], 2);
    terminal.send(keys::ENTER);
    wait_selected(&terminal, "0/5");
    terminal.send("T");
    terminal.wait_for("Enter apply");
    terminal.send(keys::ENTER);
    until("it is restarted", || {
        spec()["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string()
    });
}
