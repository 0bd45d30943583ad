//! A webhook server on loopback that notes every call which the administrator causes.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::support::{TestCluster, until};

/// It allows everything, except that a webhook named `label…` adds the label `added=yes` and one named `deny…` refuses.
pub struct Recorder {
    port: u16,
    certificate: String,
    calls: Arc<Mutex<Vec<String>>>,
    pub runtime: Runtime,
}

impl Recorder {
    pub fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("a certificate");
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = crate::support::tls_server().with_no_client_auth();
        let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into()).expect("a matching key");
        let (acceptor, runtime) = (TlsAcceptor::from(Arc::new(config)), Runtime::new().expect("a runtime"));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let (port, calls) = (listener.local_addr().expect("an address").port(), Arc::default());
        let noted = Arc::clone(&calls);
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (acceptor, calls) = (acceptor.clone(), Arc::clone(&noted));
                tokio::spawn(async move {
                    stream.set_nodelay(true).ok()?;
                    let stream = TokioIo::new(acceptor.accept(stream).await.ok()?);
                    let service = service_fn(|request| answer(request, &calls));
                    hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok()
                });
            }
        });
        Self { port, certificate: identity.cert.pem(), calls, runtime }
    }

    /// A webhook that calls here. See [`super::webhook`].
    pub fn webhook(&self, name: &str, resource: &str, changes: Value) -> Value {
        let url = format!("https://127.0.0.1:{}/{name}", self.port);
        super::webhook(
            name,
            json!({"url": url, "caBundle": BASE64_STANDARD.encode(&self.certificate)}),
            resource,
            changes,
        )
    }

    /// The names of the webhooks called since the last time, in order.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.calls.lock())
    }

    /// Applies configurations, and waits until the API server uses them.
    ///
    /// It learns of each kind's objects in order, so they are in force once a later one of each kind is.
    pub fn register(&self, cluster: &TestCluster, configurations: &[Value]) {
        let mark = format!("mark-{}", fastrand::u32(..));
        let marker =
            |phase| super::configuration(phase, "marker", &[self.webhook(&mark, "serviceaccounts", json!({}))]);
        super::apply_all(cluster, &[configurations, &[marker("Mutating"), marker("Validating")]].concat());
        until("the webhooks are in force", || {
            cluster.kubectl(&["create", "serviceaccount", "marker", "--dry-run=server"]);
            self.take().iter().filter(|name| **name == mark).count() == 2
        });
    }
}

async fn answer(
    request: http::Request<Incoming>,
    calls: &Mutex<Vec<String>>,
) -> hyper::Result<http::Response<Full<Bytes>>> {
    let name = request.uri().path().trim_start_matches('/').to_owned();
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes()).expect("a review");
    let mut response = json!({"uid": review["request"]["uid"], "allowed": !name.starts_with("deny")});
    if name.starts_with("label") {
        let patch = json!([{"op": "add", "path": "/metadata/labels", "value": {"added": "yes"}}]);
        (response["patchType"], response["patch"]) =
            ("JSONPatch".into(), BASE64_STANDARD.encode(patch.to_string()).into());
    }
    if review["request"]["userInfo"]["username"] == "admin" {
        calls.lock().push(name);
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    let reply = http::Response::builder().header("content-type", "application/json");
    Ok(reply.body(Full::from(review.to_string())).expect("a response"))
}
