//! Wrong, slow and incomplete answers.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kubeapps_tui::cluster::{Freshness, ResourceType, Write};

use super::saboteur::{Fault, Saboteur};
use crate::cluster::rig::{Rig, config_map, until_level};
use crate::console::namespace_with;
use crate::support::{shared, until_async};

const LIST: &str = "configmaps?limit";
const WATCH: &str = "configmaps?watch";

#[tokio::test(flavor = "multi_thread")]
async fn the_store_comes_level_after_every_kind_of_bad_answer_and_never_loses_an_object_to_one() {
    let (namespace, saboteur) = (namespace_with(&["a", "b", "c", "d", "e"]), Saboteur::start().await);
    let rig = Rig::connect(&saboteur.kubeconfig).await;
    let watch = rig.config_maps(&namespace);
    until_level(shared(), &namespace, &watch).await;
    let changes = watch.feed();
    changes.take();
    let faults = [
        (WATCH, Fault::Expire),
        (WATCH, Fault::Refuse(410)),
        (WATCH, Fault::Refuse(500)),
        (WATCH, Fault::Refuse(429)),
        (LIST, Fault::Refuse(429)),
        (LIST, Fault::Refuse(500)),
        (LIST, Fault::Refuse(404)),
        (LIST, Fault::Refuse(200)),
        (LIST, Fault::CutShort),
        (LIST, Fault::Trickle),
    ];
    for (round, (request, fault)) in faults.into_iter().enumerate() {
        saboteur.plan(request, fault);
        rig.runner().restart(watch.name());
        until_async("the fault has struck", async || saboteur.is_spent()).await;
        shared().apply(&config_map(&namespace, "a", &round.to_string()).to_string());
        until_level(shared(), &namespace, &watch).await;
        assert_eq!(Vec::from_iter(changes.take().iter().map(|key| key.name())), ["a"], "{fault:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_throttled_list_and_watch_wait_as_told() {
    let (namespace, saboteur) = (namespace_with(&["a"]), Saboteur::start().await);
    [LIST, WATCH].into_iter().for_each(|request| saboteur.plan(request, Fault::Refuse(429)));
    let rig = Rig::connect(&saboteur.kubeconfig).await;
    let watch = rig.config_maps(&namespace);
    until_async("the watch is asked for again", async || saboteur.arrivals(WATCH).len() > 1).await;
    for arrivals in [LIST, WATCH].map(|request| saboteur.arrivals(request)) {
        assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(2));
    }
    until_level(shared(), &namespace, &watch).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_server_makes_the_store_stale_with_its_own_words() {
    let (namespace, saboteur) = (namespace_with(&["a"]), Saboteur::start().await);
    (0..100).for_each(|_| saboteur.plan(LIST, Fault::Refuse(503)));
    let rig = Rig::connect(&saboteur.kubeconfig).await;
    let freshness = rig.config_maps(&namespace).settled().await;
    assert!(
        matches!(&freshness, Freshness::Stale(reason) if reason.contains("503") && reason.contains("not today")),
        "{freshness}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_throttled_write_waits_as_told_and_one_whose_answer_is_lost_is_not_sent_again() {
    let (namespace, saboteur) = (shared().namespace("once"), Saboteur::start().await);
    let writer = Rig::connect(&saboteur.kubeconfig).await.writer("test");
    let mut generated = config_map(&namespace, "", "x");
    generated["metadata"]["generateName"] = "made-".into();
    let write = Write::create(&ResourceType::of::<ConfigMap>(), generated);
    let made = || shared().get(&["cm", "-n", &namespace])["items"].as_array().unwrap().len();

    saboteur.plan("POST", Fault::Refuse(429));
    writer.send(&write).await.unwrap();
    let [first, second] = saboteur.arrivals("POST")[..] else { panic!("two requests") };
    assert!(second - first >= Duration::from_secs(2));
    assert_eq!(made(), 1);
    for (before, status) in [(1, 500), (2, 503), (3, 504)] {
        saboteur.plan("POST", Fault::LoseAnswer(status));
        assert_eq!(writer.send(&write).await.unwrap_err().code(), Some(status));
        assert_eq!(made(), before + 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_without_aggregated_discovery_gives_the_same_kinds_even_if_one_group_fails() {
    let saboteur = Saboteur::start().await;

    saboteur.plan("GET /api ", Fault::OldDiscovery);
    saboteur.plan("GET /apis ", Fault::OldDiscovery);
    saboteur.plan("/apis/batch/v1", Fault::Refuse(503));
    let old = Rig::connect(&saboteur.kubeconfig).await.discovery().await.unwrap();
    let new = Rig::connect(shared().kubeconfig()).await.discovery().await.unwrap();
    for name in ["po", "deploy", "ing", "hpa", "namespace"] {
        let (old, new) = (old.find(name).unwrap(), new.find(name).unwrap());
        assert_eq!(
            (old.resource(), old.subresources(), old.supports("watch")),
            (new.resource(), new.subresources(), true)
        );
    }
    assert!(old.broken_groups().contains(&"batch".to_owned()));
}
