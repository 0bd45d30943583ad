use super::{Files, POD, assert_rules, assert_verdicts, policy, yaml};

const CONTROLLERS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: deployment}
spec: {template: {spec: {containers: [{name: a, image: 'a:1'}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cronjob}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: a}]}}}}}
";

#[test]
fn match_and_exclude_select_by_every_attribute() {
    let cases = [
        ("match: {any: [{resources: {kinds: ['v1/Pod'], names: ['w*']}}]}", "fail"),
        ("match: {any: [{resources: {kinds: ['apps/v1/Pod']}}]}", "none"),
        ("match: {any: [{resources: {kinds: [Pod/exec]}}]}", "none"),
        ("match: {resources: {kinds: ['*'], namespaces: ['sh?p']}}", "fail"),
        ("match: {all: [{resources: {kinds: [Pod]}}, {resources: {kinds: [Pod], operations: [DELETE]}}]}", "none"),
        ("match: {any: [{resources: {kinds: [Pod], selector: {matchLabels: {'*/tier': 'f*'}}}}]}", "fail"),
        ("match: {any: [{resources: {kinds: [Pod], annotations: {a: '*'}}}]}", "none"),
        ("match: {any: [{resources: {kinds: [Pod]}, clusterRoles: [admin]}]}", "fail"),
        ("exclude: {any: [{clusterRoles: [admin]}]}", "fail"),
        ("exclude: {any: [{resources: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}]}", "none"),
        ("exclude: {all: [{resources: {names: [web]}}, {resources: {namespaces: [other]}}]}", "fail"),
    ];
    assert_rules(cases.map(|(rule, verdict)| (yaml(&format!("{rule}\nvalidate: {{deny: {{}}}}")), verdict)), &[]);
}

#[test]
fn users_and_namespace_labels_come_from_their_files() {
    let rules = [
        "match: {any: [{resources: {kinds: [Pod]}, subjects: [{kind: ServiceAccount, name: 'de*', namespace: ci}]}]}",
        "exclude: {any: [{clusterRoles: [edit]}]}",
        "match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {stage: live}}}}]}",
        "match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {stage: test}}}}]}",
    ];
    let denying = |(at, rule)| policy(&format!("p{at}"), yaml(&format!("{rule}\nvalidate: {{deny: {{}}}}")));
    let head = "apiVersion: cli.kyverno.io/v1alpha1\nmetadata: {name: x}\nkind:";
    let files = Files::new(&rules.iter().enumerate().map(denying).collect::<String>(), POD)
        .with(
            "user.yaml",
            format!("{head} UserInfo\nclusterRoles: [edit]\nuserInfo: {{username: 'system:serviceaccount:ci:deploy'}}"),
        )
        .with("values.yaml", format!("{head} Values\nnamespaceSelector: [{{name: shop, labels: {{stage: live}}}}]"));
    assert_verdicts(&files.agreed(&["-u", "user.yaml", "-f", "values.yaml"]), &["p0 r web fail", "p2 r web fail"]);
}

#[test]
fn rules_about_pods_extend_to_their_controllers_unless_they_name_pods() {
    let tagged = "validate: {pattern: {spec: {containers: [{image: '*:*'}]}}}";
    let looped = "validate: {foreach: [{list: request.object.spec.containers, pattern: {image: '*:*'}}]}";
    let named = format!("{tagged}\nexclude: {{any: [{{resources: {{names: [x]}}}}]}}");
    let policies = [policy("tagged", yaml(tagged)), policy("looped", yaml(looped)), policy("named", yaml(&named))];
    let expected = [
        "looped autogen-cronjob-r cronjob fail",
        "looped autogen-r deployment pass",
        "tagged autogen-cronjob-r cronjob fail",
        "tagged autogen-r deployment pass",
    ];
    assert_verdicts(&Files::new(&policies.concat(), CONTROLLERS).agreed(&[]), &expected);
}

#[test]
fn a_namespaced_policy_stays_in_its_namespace() {
    let inside = |namespace: &str| {
        let cluster_wide = policy("p", yaml("validate: {deny: {}}"));
        cluster_wide
            .replace("ClusterPolicy", "Policy")
            .replace("name: p\n", &format!("name: p\n  namespace: {namespace}\n"))
    };
    let files = Files::new(&(inside("shop") + &inside("other")), POD);
    assert_verdicts(&files.agreed(&[]), &["shop/p r web fail"]);
    let report = yaml(&files.apply(&["-p"]).stdout);
    assert_eq!([&report["kind"], &report["metadata"]["namespace"]], ["PolicyReport", "shop"]);
}

#[test]
fn an_exception_skips_the_rules_and_objects_that_it_names() {
    let exception = "
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: legacy, namespace: ops}
spec:
  exceptions: [{policyName: p, ruleNames: ['autogen-*']}]
  match: {any: [{resources: {kinds: [Deployment, CronJob, Pod]}}]}
  conditions: {all: [{key: '{{request.object.metadata.name}}', operator: NotEquals, value: cronjob}]}";
    let files = Files::new(&policy("p", yaml("validate: {deny: {}}")), &format!("{POD}---{CONTROLLERS}"));
    let results = files.with("exception.yaml", exception).agreed(&["-e", "exception.yaml"]);
    assert_verdicts(&results, &["p r web fail", "p autogen-r deployment skip", "p autogen-cronjob-r cronjob fail"]);
    assert_eq!(results[1]["properties"]["exceptions"], "legacy");
}

#[test]
fn only_the_pod_alternative_of_a_match_extends_to_controllers() {
    let rule = "match: {any: [{resources: {kinds: [Pod]}}, {resources: {kinds: [Service]}}]}\nvalidate: {deny: {}}";
    let objects = format!("{CONTROLLERS}---\napiVersion: v1\nkind: Service\nmetadata: {{name: service}}");
    let expected = ["p r service fail", "p autogen-r deployment fail", "p autogen-cronjob-r cronjob fail"];
    assert_verdicts(&Files::new(&policy("p", yaml(rule)), &objects).agreed(&[]), &expected);
}
