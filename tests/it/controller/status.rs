use std::sync::Arc;

use k8s_openapi::api::networking::v1::{Ingress, IngressStatus};
use kubeapps_tui::controller::{Client, Controller};
use serde_json::{Value, from_value, json};

use super::rig::{Rig, Widget, WidgetStatus};
use crate::support::shared;

fn mirror_size(rig: &Rig, kind: &str) -> Arc<Controller<Widget>> {
    let controller = rig.controller::<Widget>(kind);
    controller.on_status("size", Some("Ready"), |_, widget, _: WidgetStatus| async move {
        if widget.spec.size < 0 { Err("negative size".into()) } else { Ok(WidgetStatus { size: widget.spec.size }) }
    });
    rig.start(&controller);
    controller
}

fn ready(object: &Value) -> &Value {
    &object["status"]["conditions"][0]
}

#[tokio::test]
async fn a_status_is_written_once_and_an_error_keeps_it_and_sets_the_condition() {
    let rig = Rig::new().await;
    rig.put("Widget", "a", json!({"size": 0}));
    rig.kubectl(&[
        "patch",
        "widget/a",
        "--subresource=status",
        "--type=merge",
        "-p",
        r#"{"status":{"size":9,"theirs":1}}"#,
    ]);
    let controller = mirror_size(&rig, "Widget");
    let good = rig.until("widget/a", |a| ready(a)["status"] == "True").await;
    assert_eq!((&good["status"]["size"], &good["status"]["theirs"]), (&json!(0), &json!(1)));
    rig.kubectl(&["wait", "--for=condition=Ready", "widget/a"]);
    rig.churn(&controller, "a").await;
    assert_eq!(rig.writes(), ["merge-patch Widget/a/status"]);

    rig.put("Widget", "a", json!({"size": -1}));
    let bad = rig.until("widget/a", |a| ready(a)["status"] == "False").await;
    assert_eq!((&bad["status"]["size"], &ready(&bad)["message"]), (&json!(0), &json!("negative size")));
    assert_eq!(ready(&bad)["observedGeneration"], 2);
    rig.until_error("negative size").await;
    rig.churn(&controller, "a").await;
    assert_eq!(rig.writes().len(), 2, "retries write nothing");
}

#[tokio::test]
async fn a_kind_without_a_status_subresource_gets_its_status_too_and_comes_to_rest() {
    let rig = Rig::new().await;
    rig.put("Gadget", "a", json!({"size": 3}));
    let controller = mirror_size(&rig, "Gadget");
    rig.until("gadget/a", |a| a["status"]["size"] == 3 && ready(a)["status"] == "True").await;
    rig.churn(&controller, "a").await;
    assert_eq!(rig.writes(), ["merge-patch Gadget/a"]);
}

#[tokio::test]
async fn an_empty_list_that_the_server_drops_is_no_difference() {
    let rig = Rig::new().await;
    rig.kubectl(&["create", "ingress", "a", "--rule=a.test/=web:80"]);
    let controller = Arc::new(Controller::new(Client::<Ingress>::new(&rig.writer()), &rig.scope()));
    controller.on_status("address", None, |_, ingress, _: IngressStatus| async move {
        let labels = ingress.metadata.labels.unwrap_or_default();
        let addresses: Vec<_> = labels.values().map(|ip| json!({"ip": ip})).collect();
        Ok(from_value(json!({"loadBalancer": {"ingress": addresses}}))?)
    });
    rig.start(&controller);
    rig.churn(&controller, "a").await;
    assert!(rig.writes().is_empty());
    rig.kubectl(&["label", "ingress/a", "ip=192.0.2.1"]);
    rig.until("ingress/a", |a| a["status"]["loadBalancer"]["ingress"][0]["ip"] == "192.0.2.1").await;
    rig.kubectl(&["label", "ingress/a", "ip-"]);
    rig.until("ingress/a", |a| a["status"]["loadBalancer"] == json!({})).await;
    rig.churn(&controller, "a").await;
    assert_eq!(rig.writes().len(), 2);
}

#[tokio::test]
async fn a_conflict_is_tried_again_and_is_no_failure() {
    let rig = Rig::new().await;
    rig.put("Widget", "a", json!({"size": 1}));
    let controller = rig.controller::<Widget>("Widget");
    controller.on_status("race", Some("Ready"), |call, widget, status: WidgetStatus| async move {
        if widget.spec.size == 1 {
            call.client().merge_patch(call.key(), json!({"spec": {"size": 2}})).await?;
            call.client().update(&widget).await?;
        }
        Ok(status)
    });
    rig.start(&controller);
    rig.until("widget/a", |a| ready(a)["status"] == "True").await;
    rig.churn(&controller, "a").await;
    assert_eq!(rig.status().last_error, None);
    assert_eq!(rig.writes().iter().filter(|write| write.ends_with("/status")).count(), 1);
}

#[tokio::test]
async fn a_write_that_fails_does_not_swallow_the_handlers_error() {
    let admin = Rig::new().await;
    admin.put("Widget", "a", json!({"size": -1}));
    let rig = Rig::connect(shared().kubeconfig(), &admin.namespace, true).await;
    mirror_size(&rig, "Widget");
    rig.until_error("negative size; and the status could not be written: this context is read-only").await;
}
