//! `ControlPlane` as a library user meets it.

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

use crate::support::{ControlPlane, Home, TestCluster, kubectl, shared, until};

#[test]
fn a_user_has_only_the_rights_that_were_granted() {
    let cluster = shared();
    let namespace = cluster.namespace("rights");
    for user in [cluster.user("token"), cluster.certificate_user("holder-of-a-certificate").unwrap()] {
        let run = |args: &[&str]| kubectl(user.kubeconfig(), args, "");
        assert_eq!(run(&["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]).success(), user.name());
        assert!(run(&["get", "ingresses", "-n", &namespace]).stderr.contains("Forbidden"));

        cluster.grant(&user, Some(&namespace), &["list"], &["ingresses.networking.k8s.io"]);
        run(&["get", "ingresses", "-n", &namespace]).success();
        assert!(run(&["get", "ingresses", "-n", "default"]).stderr.contains("Forbidden"));
    }
}

#[tokio::test]
async fn objects_outlast_a_restart_of_the_api_server_and_nothing_outlasts_the_control_plane() {
    let cluster = TestCluster::bare();
    let name = cluster.namespace("kept");
    let namespaces = Api::<Namespace>::all(cluster.client().await);

    cluster.stop_api_server();
    assert!(namespaces.get(&name).await.is_err());
    cluster.start_api_server().unwrap();
    namespaces.get(&name).await.unwrap();

    let (folder, address) = (cluster.kubeconfig().parent().unwrap().to_owned(), cluster.address());
    drop(cluster);
    assert!(!folder.exists());
    std::net::TcpListener::bind(address).expect("the port is free again");
}

#[test]
fn the_proxy_refuses_goes_silent_and_recovers() {
    let proxy = shared().proxy();
    let ask = |patience| kubectl(proxy.kubeconfig(), &["get", "--raw=/readyz", "--request-timeout", patience], "");
    assert_eq!(ask("0").success(), "ok");
    proxy.refuse();
    assert_eq!(ask("1s").code(), 1);
    proxy.restore();
    proxy.go_silent();
    assert_eq!(ask("1s").code(), 1);
    proxy.restore();
    assert_eq!(ask("0").success(), "ok");
    until("every connection is closed", || proxy.open_connections() == 0);
}

#[test]
fn the_context_and_the_api_servers_flags_can_be_chosen() {
    let home = Home::new();
    let policy = home.write("audit.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n");
    let log = home.path().join("audit.log");
    let cluster = TestCluster::start(
        ControlPlane::builder()
            .context("on")
            .api_server_flag(format!("--audit-policy-file={}", policy.display()))
            .api_server_flag(format!("--audit-log-path={}", log.display())),
    );
    assert_eq!(cluster.kubectl(&["config", "current-context"]), "on\n");
    let namespace = cluster.namespace("audited");
    until("the write is logged", || std::fs::read_to_string(&log).is_ok_and(|text| text.contains(&namespace)));
}

#[test]
fn a_start_that_fails_gives_the_servers_own_words() {
    let error = ControlPlane::builder().api_server_flag("--no-such-flag").start(|_| {}).unwrap_err();
    assert!(error.to_string().contains("unknown flag: --no-such-flag"), "{error}");
}
