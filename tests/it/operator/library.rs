//! The operator and its server, with an app written for the purpose.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use futures::{StreamExt, stream};
use kubeapps_tui::cluster::{Contexts, Options};
use kubeapps_tui::operator::*;
use kubeapps_tui::runner::{BoxError, CancellationToken, Context, DynamicRunner, Runnable, State, from_fn};
use serde_json::{Value, json};

use super::rig::{Hook, call, client, cluster, token};
use crate::support::{Home, until, until_async};

#[derive(Clone)]
struct Things(ManifestData, Vec<ManagedKind>, Option<Arc<dyn Runnable>>);

impl Things {
    fn new(name: &str) -> Self {
        let admission = json!({ "validation": { "operations": ["CREATE"] }, "mutation": { "operations": ["*"] } });
        let versions =
            json!([{ "name": "v1", "admission": admission, "routes": { "/later": { "get": {} } } }, { "name": "v2" }]);
        let kinds = json!([{ "kind": "Thing", "scope": "Cluster", "conversion": true, "versions": versions }]);
        let spec = json!({ "appName": name, "group": format!("{name}.example.com"), "kinds": kinds });
        let v1 = ManagedKind::new("Thing", "v1").validates().mutates().converts().route(Method::POST, "/echo/back");
        let manifest = ManifestData::from_object(&json!({ "apiVersion": "apps.grafana.com/v1", "spec": spec }));
        Self(manifest.unwrap(), vec![v1, ManagedKind::new("Thing", "v2").converts()], None)
    }

    async fn start(self, server: &Server) -> DynamicRunner {
        start(Arc::new(self), server).await
    }
}

async fn start(provider: Arc<dyn Provider>, server: &Server) -> DynamicRunner {
    let runner = DynamicRunner::new().with_error_handler(|_, _| false);
    let connected =
        Contexts::load(Some(cluster().kubeconfig())).unwrap().connect(Options::default(), &runner).await.unwrap();
    let operator = Operator::new(provider, connected.writer("things")).with_server(server.clone());
    runner.add("app", Arc::new(operator)).unwrap();
    let running = runner.clone();
    tokio::spawn(async move { running.run(Context::new(CancellationToken::new())).await });
    runner
}

impl Provider for Things {
    fn manifest(&self) -> Manifest {
        Manifest::Embedded(self.0.clone())
    }

    fn new_app(&self, _: Config) -> Result<Arc<dyn App>, BoxError> {
        Ok(Arc::new(self.clone()))
    }
}

impl App for Things {
    fn managed_kinds(&self) -> Vec<ManagedKind> {
        self.1.clone()
    }

    fn validate<'a>(&'a self, request: &'a AdmissionRequest) -> Answer<'a, Vec<String>> {
        assert!(request.key.name() != "panics", "boom");
        Box::pin(async move {
            if request.key.name() == "bad" { Err("it is bad".into()) } else { Ok(vec!["careful".into()]) }
        })
    }

    fn mutate<'a>(&'a self, request: &'a AdmissionRequest) -> Answer<'a, Value> {
        let mut object = request.object.clone();
        object["size"] = 2.into();
        Box::pin(async move { Ok(object) })
    }

    fn convert(&self, request: ConversionRequest) -> Answer<'_, Value> {
        Box::pin(
            async move { if request.object["stuck"] == true { Err("it is stuck".into()) } else { Ok(request.object) } },
        )
    }

    fn call_route(&self, request: RouteRequest) -> Answer<'_, RouteResponse> {
        let sees_token = request.headers.contains_key("authorization");
        let body = json!([request.user.username, request.query, request.body.len(), sees_token]);
        Box::pin(async move { Ok(RouteResponse::json(&body)) })
    }

    fn runner(&self) -> Option<Arc<dyn Runnable>> {
        self.2.clone()
    }
}

fn wait_for(runner: &DynamicRunner, detail: &str) {
    until(detail, || {
        let status = runner.status("app").unwrap();
        assert_ne!(status.state, State::Failed, "{status:?}");
        status.detail.is_some_and(|now| now.contains(detail))
    });
}

async fn stop(runner: DynamicRunner) {
    runner.stop("app");
    runner.ended("app").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_that_differs_from_its_manifest_either_way_does_not_start() {
    let managed = vec![ManagedKind::new("Thing", "v2").converts().mutates(), ManagedKind::new("Thing", "v3")];
    let runner = Things(Things::new("differs").0, managed, None).start(&Server::default()).await;
    let error = until("it fails", || runner.status("app").unwrap().last_error);
    for difference in ["the app manages Thing v3", "the manifest has Thing v1", "the app has mutation for Thing v2"] {
        assert!(error.contains(difference), "{error}");
    }
    assert!(cluster().get(&["crd", "things.differs.example.com"]).is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_are_withdrawn_when_the_apps_runner_panics_or_does_not_stop() {
    for (name, panics) in [("panicking", true), ("lingering", false)] {
        let release = CancellationToken::new();
        let released = release.clone();
        let work = from_fn(move |_: Context| {
            let released = released.clone();
            async move {
                released.cancelled().await;
                assert!(!panics, "boom");
                Ok(())
            }
        });
        let mut things = Things::new(name);
        things.2 = Some(Arc::new(work));
        let runner = things.start(&Server::at(Address::loopback())).await;
        wait_for(&runner, "with its webhooks");
        if panics {
            release.cancel();
        } else {
            runner.stop("app");
        }
        let configuration = format!("kubeapps-tui.{name}");
        until("they are withdrawn", || {
            ["mutatingwebhookconfiguration", "validatingwebhookconfiguration"]
                .iter()
                .all(|kind| cluster().get(&[kind, &configuration]).is_null())
        });
        release.cancel();
        runner.ended("app").await;
        assert_eq!(runner.status("app").unwrap().last_error.as_deref(), panics.then_some("panicked: boom"));
    }
}

/// Panics once its file exists.
struct Touchy(Things, PathBuf);

impl Provider for Touchy {
    fn manifest(&self) -> Manifest {
        self.0.manifest()
    }

    fn new_app(&self, config: Config) -> Result<Arc<dyn App>, BoxError> {
        assert!(!self.1.exists(), "boom");
        self.0.new_app(config)
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.1.clone()]
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_provider_that_panics_at_a_reload_leaves_the_old_app_running() {
    let (home, server) = (Home::new(), Server::default());
    let runner = start(Arc::new(Touchy(Things::new("touchy"), home.path().join("trigger"))), &server).await;
    wait_for(&runner, "serves touchy");
    home.write("trigger", "");
    let error = until("it is reported", || runner.status("app").unwrap().last_error);
    assert!(error.starts_with("not reloaded") && error.ends_with("boom"), "{error}");
    assert_eq!(call(&server, Method::POST, "/apis/touchy.example.com/v1/things/a/echo/back", None, "").await.0, 401);
    stop(runner).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn reviews_are_answered_by_the_protocol_whatever_the_app_does() {
    let server = Server::at(Address::loopback());
    let runner = Things::new("reviews").start(&server).await;
    wait_for(&runner, "with its webhooks");
    let [validate, mutate] = ["validating", "mutating"].map(|phase| {
        Hook::of(&cluster().get(&[&format!("{phase}webhookconfiguration"), "kubeapps-tui.reviews"])["webhooks"][0]).path
    });
    let admit = async |path: &str, version: &str, name: &str| {
        let kind = json!({ "group": "reviews.example.com", "version": version, "kind": "Thing" });
        let review = json!({ "request": { "uid": "7", "kind": kind, "operation": "CREATE", "name": name, "object": { "size": 1 } } });
        let (status, answer) = call(&server, Method::POST, path, None, review).await;
        assert_eq!((status, &answer["response"]["uid"]), (200, &json!("7")));
        answer["response"].clone()
    };
    assert_eq!(admit(&validate, "v1", "good").await, json!({ "uid": "7", "allowed": true, "warnings": ["careful"] }));
    for (version, name, message) in
        [("v1", "bad", "it is bad"), ("v1", "panics", "panicked: boom"), ("v2", "a", "not implemented")]
    {
        let response = admit(&validate, version, name).await;
        assert_eq!((&response["allowed"], &response["status"]["message"]), (&json!(false), &json!(message)));
    }
    let patch = base64::prelude::BASE64_STANDARD.decode(admit(&mutate, "v1", "a").await["patch"].as_str().unwrap());
    assert_eq!(
        serde_json::from_slice::<Value>(&patch.unwrap()).unwrap(),
        json!([{ "op": "replace", "path": "/size", "value": 2 }])
    );

    for unregistered in ["/validate", "/mutate", "/validate/", &format!("{validate}0")] {
        let response = admit(unregistered, "v1", "good").await;
        assert!(response["allowed"] == false && response.to_string().contains("only at the path"), "{response}");
    }

    let thing = |name: &str, stuck| json!({ "apiVersion": "reviews.example.com/v1", "kind": "Thing", "metadata": { "name": name }, "stuck": stuck });
    let objects = [thing("a", false), thing("b", true), thing("c", true)];
    let review =
        json!({ "request": { "uid": "8", "desiredAPIVersion": "reviews.example.com/v2", "objects": objects } });
    let failure = json!({ "status": "Failure", "message": "cannot convert b to reviews.example.com/v2: it is stuck" });
    assert_eq!(
        call(&server, Method::POST, "/convert", None, review).await.1["response"],
        json!({ "uid": "8", "result": failure })
    );

    for path in ["/validate", "/mutate", "/convert", &validate, &mutate] {
        assert_eq!(call(&server, Method::GET, path, None, "").await.0, 405);
        assert_eq!(call(&server, Method::POST, path, None, "{}").await.0, 400);
    }

    // Two of the largest bodies that never end take all that is there for callers without the password.
    let (client, mut uploads) = (client(&server.authority().unwrap()), tokio::task::JoinSet::new());
    let mebibyte = bytes::Bytes::from(vec![b' '; 1 << 20]);
    until_async("a further body is refused", async || {
        while uploads.try_join_next().is_some() {}
        while uploads.len() < 2 {
            let chunks = stream::repeat(mebibyte.clone()).take(64).chain(stream::pending());
            let body = reqwest::Body::wrap_stream(chunks.map(Ok::<_, BoxError>));
            uploads
                .spawn(client.post(format!("https://{}/convert", server.local_address().unwrap())).body(body).send());
        }
        call(&server, Method::POST, "/convert", None, "{}").await.0 == 429
    })
    .await;
    assert_eq!(admit(&validate, "v1", "good").await["allowed"], true);
    drop(uploads);
    until_async("there is room again", async || call(&server, Method::POST, "/convert", None, "{}").await.0 == 400)
        .await;
    stop(runner).await;
    assert_eq!(server.local_address(), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_route_needs_a_known_caller_a_match_and_the_right_for_its_method() {
    let server = Server::default();
    let runner = Things::new("routes").start(&server).await;
    wait_for(&runner, "without webhooks: it was given no URL or Service");
    let (allowed, reader) = (cluster().user("allowed"), cluster().user("reader"));
    cluster().grant(&allowed, None, &["create"], &["things/echo.routes.example.com"]);
    cluster().grant(&reader, None, &["get"], &["things/echo.routes.example.com", "things.routes.example.com"]);
    let (good, other) = (token(&allowed), token(&reader));
    let path = |rest: &str| format!("/apis/routes.example.com/{rest}");

    let answer = call(&server, Method::POST, &path("v1/things/a/echo/back?q=a%20b"), Some(&good), "four").await;
    assert_eq!(answer, (200, json!([allowed.name(), [["q", "a b"]], 4, false])));
    for (method, rest, token, status, message) in [
        (Method::POST, "v1/things/a/echo/back", None, 401, "needs a bearer token"),
        (Method::POST, "v1/things/a/echo/back", Some("wrong"), 401, "does not accept this token"),
        (Method::POST, "v1/things/a/echo/back", Some(&*other), 403, "may not create things/echo"),
        (Method::GET, "v1/things/a/echo/back", Some(&*good), 404, "custom route not found"),
        (Method::POST, "v2/things/a/echo/back", Some(&*good), 404, "custom route not found"),
        (Method::POST, "v1/namespaces/n/things/a/echo/back", Some(&*good), 404, "custom route not found"),
        (Method::GET, "v1/things/a/later", Some(&*good), 501, "not implemented"),
    ] {
        let (found, body) = call(&server, method, &path(rest), token, "").await;
        assert!(found == status && body["message"].as_str().unwrap().contains(message), "{rest}: {found} {body}");
    }
    let too_large = "x".repeat((1 << 20) + 1);
    assert_eq!(call(&server, Method::POST, &path("v1/things/a/echo/back"), Some(&good), too_large).await.0, 413);
    stop(runner).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_given_certificate_is_followed_through_a_renewal() {
    let home = Home::new();
    let renew = || {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        home.write("certs/tls.key", made.signing_key.serialize_pem());
        home.write("certs/tls.crt", made.cert.pem());
        base64::prelude::BASE64_STANDARD.encode(made.cert.pem())
    };
    let mut bundle = renew();
    let runner = Things::new("renewed")
        .start(&Server::at(Address::loopback()).with_certificates(home.path().join("certs")))
        .await;
    wait_for(&runner, "with its webhooks");
    for _ in 0..2 {
        let trusts = |object: &[&str]| cluster().get(object).to_string().contains(&bundle);
        until("it is trusted", || {
            trusts(&["validatingwebhookconfiguration", "kubeapps-tui.renewed"])
                && trusts(&["crd", "things.renewed.example.com"])
        });
        let bad = "{apiVersion: renewed.example.com/v1, kind: Thing, metadata: {name: bad}}";
        let args = ["create", "--validate=false", "--dry-run=server", "-f", "-"];
        until("it is served", || cluster().try_kubectl(&args, &format!("---\n{bad}")).stderr.contains("it is bad"));
        bundle = renew();
    }
    stop(runner).await;
}
