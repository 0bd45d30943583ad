//! A Pod's containers on its page: what each runs, how it is, and how it last ended.

use serde_json::Value;

use super::built_in::items;
use crate::findings::Health;
use crate::view::text::age;
use crate::view::{Line, Page, Tone};

pub(super) fn write(pod: &Value, page: &mut Page) {
    page.heading("Containers");
    for (specs, statuses, remark) in
        [("initContainers", "initContainerStatuses", " (init)"), ("containers", "containerStatuses", "")]
    {
        for spec in items(&pod["spec"][specs]) {
            let status = items(&pod["status"][statuses]).iter().find(|status| status["name"] == spec["name"]);
            let status = status.unwrap_or(&Value::Null);
            let (health, state) = state(status);
            let line = Line::marked(health).and(Tone::Strong, text(&spec["name"])).and(Tone::Muted, remark);
            page.push(line.and(Tone::Plain, format_args!("  {state}")));
            page.field("  Image", text(&spec["image"]));
            page.field("  Last ended", status["lastState"].get("terminated").map(ending).unwrap_or_default());
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn state(status: &Value) -> (Health, String) {
    let [running, waiting, ended] = ["running", "waiting", "terminated"].map(|state| status["state"].get(state));
    match (running, waiting, ended) {
        (Some(_), ..) if status["ready"] == true => (Health::Ok, "running".into()),
        (Some(_), ..) => (Health::Warning, "running, not ready".into()),
        (_, Some(waiting), _) => {
            let reason = text(&waiting["reason"]);
            let is_starting = ["", "ContainerCreating", "PodInitializing"].contains(&reason);
            (if is_starting { Health::Progressing } else { Health::Failing }, explained(reason.into(), waiting))
        }
        (.., Some(ended)) => (if ended["exitCode"] == 0 { Health::Ok } else { Health::Failing }, ending(ended)),
        _ => (Health::Unknown, "no node has reported on it".into()),
    }
}

fn ending(ended: &Value) -> String {
    let when = text(&ended["finishedAt"]).parse().map(|at| format!(", {} ago", age(at))).unwrap_or_default();
    let reason = ended["reason"].as_str().map(|reason| format!("{reason}, ")).unwrap_or_default();
    explained(format!("{reason}exit code {}{when}", ended["exitCode"]), ended)
}

fn explained(brief: String, state: &Value) -> String {
    match text(&state["message"]).trim() {
        "" => brief,
        message => format!("{brief}: {message}"),
    }
}
