use kubeapps_tui::controller::EventType;
use serde_json::json;

use super::rig::{Rig, Widget};

/// Warns about the Widget `a` each time it is handled, for a few times.
async fn complain(rig: &Rig) {
    let controller = rig.controller::<Widget>("Widget");
    controller.on_change("complain", |call, _| async move {
        call.event(EventType::Warning, "TooSmall", &"é".repeat(2000)).await;
        Ok(None)
    });
    rig.start(&controller);
    rig.churn(&controller, "a").await;
    rig.stop().await;
}

#[tokio::test]
async fn a_lasting_fault_is_one_event_that_is_counted_only_after_a_quiet_time() {
    let rig = Rig::new().await;
    rig.put("Widget", "a", json!({}));
    complain(&rig).await;
    assert_eq!(rig.writes().len(), 1);
    let shown = rig.kubectl(&["events", "--for", "widget/a"]);
    assert!(shown.contains("Warning") && shown.contains("TooSmall"), "{shown}");

    let restarted = rig.twin().await;
    complain(&restarted).await;
    assert_eq!(restarted.writes(), [""; 0]);

    let event = rig.kubectl(&["get", "events", "-o", "name"]);
    rig.patch(event.trim(), json!({"lastTimestamp": "2020-01-01T00:00:00Z"}));
    complain(&rig.twin().await).await;
    assert_eq!(rig.get(event.trim())["count"], 2);
}
