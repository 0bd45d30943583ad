use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::DynamicObject;
use kubeapps_tui::controller::{Client, Expression, Selector};
use serde_json::{from_value, json};

use super::rig::{Rig, Widget, resource};
use crate::support::until_async;

#[tokio::test]
async fn a_typed_client_does_every_verb_and_each_write_is_in_the_journal() {
    let rig = Rig::new().await;
    let (client, key) = (Client::<ConfigMap>::new(&rig.writer()), rig.key("a"));
    let draft: ConfigMap = from_value(json!({"metadata": {"namespace": rig.namespace, "name": "a"}})).unwrap();
    let mut first = client.create(&draft).await.unwrap();
    assert!(client.create(&draft).await.unwrap_err().is_conflict());
    first.data = Some([("updated".into(), "1".into())].into());
    client.update(&first).await.unwrap();
    assert!(client.update(&first).await.unwrap_err().is_conflict());
    client.merge_patch(&key, json!({"data": {"merged": "2"}})).await.unwrap();
    client
        .json_patch(&key, &from_value(json!([{"op": "add", "path": "/data/added", "value": "3"}])).unwrap())
        .await
        .unwrap();
    client.apply(&ConfigMap { data: Some([("applied".into(), "4".into())].into()), ..draft }).await.unwrap();
    assert_eq!(rig.get("cm/a")["data"], json!({"updated": "1", "merged": "2", "added": "3", "applied": "4"}));

    assert!(client.delete(&key, Some("another-uid")).await.unwrap_err().is_conflict());
    assert!(client.delete(&key, first.metadata.uid.as_deref()).await.unwrap());
    assert!(!client.delete(&key, None).await.unwrap());
    assert_eq!(client.get(&key).await.unwrap(), None);
    assert_eq!(rig.writes().len(), 10);
}

#[tokio::test]
async fn an_update_writes_only_a_difference_and_keeps_what_the_type_does_not_know() {
    let rig = Rig::new().await;
    rig.put("Widget", "a", json!({"size": 1, "unknown": "kept"}));
    let client = Client::<Widget>::dynamic(&rig.writer(), resource("Widget"));
    let widget = client.get(&rig.key("a")).await.unwrap().unwrap();
    client.update_if_changed(&widget, |widget| widget.spec.size = 1).await.unwrap();
    assert!(rig.writes().is_empty());
    client.update_if_changed(&widget, |widget| widget.spec.size = 2).await.unwrap();
    assert_eq!(rig.get("widget/a")["spec"], json!({"size": 2, "unknown": "kept"}));
    assert!(client.update_if_changed(&widget, |widget| widget.spec.size = 3).await.unwrap_err().is_conflict());

    let dynamic = Client::<DynamicObject>::dynamic(&rig.writer(), resource("Widget"));
    let mut object = dynamic.get(&rig.key("a")).await.unwrap().unwrap();
    object.data["status"] = json!({"size": 2});
    dynamic.update_status(&object).await.unwrap();
    assert_eq!(rig.get("widget/a")["status"], json!({"size": 2}));
}

#[tokio::test]
async fn the_cache_selects_by_label_as_the_server_does_and_its_indexes_follow_changes() {
    let rig = Rig::new().await;
    for (name, size) in [("a", 6), ("b", 2), ("c", 1)] {
        rig.put("Widget", name, json!({"size": size}));
    }
    rig.kubectl(&["label", "widget/a", "tier=web"]);
    rig.kubectl(&["label", "widget/b", "tier=db"]);
    let client = Client::<Widget>::dynamic(&rig.writer(), resource("Widget"));
    let cache = client.watch(&rig.scope());
    cache.watch().settled().await;

    let names =
        |widgets: Vec<Widget>| widgets.into_iter().filter_map(|widget| widget.metadata.name).collect::<String>();
    let tier = || "tier".to_owned();
    for (selector, expected) in [
        (Selector::default(), "abc"),
        (Expression::Equal(tier(), "web".into()).into(), "a"),
        (Expression::NotEqual(tier(), "web".into()).into(), "bc"),
        (Expression::In(tier(), ["web".into(), "db".into()].into()).into(), "ab"),
        (Expression::NotIn(tier(), ["db".into()].into()).into(), "ac"),
        (Expression::DoesNotExist(tier()).into(), "c"),
    ] {
        assert_eq!(names(cache.list(&rig.namespace, &selector).unwrap()), expected, "{selector}");
        assert_eq!(names(client.list(&rig.namespace, &selector).await.unwrap()), expected, "{selector}");
    }

    let by_factor = cache.index(|widget| (2..4).filter(|n| widget.spec.size % n == 0).map(|n| n.to_string()).collect());
    assert_eq!((names(by_factor.get("2").unwrap()), by_factor.keys("3")), ("ab".into(), vec![rig.key("a")]));
    rig.kubectl(&["delete", "widget/a"]);
    rig.put("Widget", "c", json!({"size": 3}));
    until_async("the index follows", async || by_factor.keys("3") == [rig.key("c")]).await;
    assert!(cache.get(&rig.key("a")).unwrap().is_none());
}
