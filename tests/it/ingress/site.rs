//! A namespace with a working Service, and short ways to put Ingresses and certificates in it.

use std::collections::BTreeMap;
use std::sync::Once;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Home, Launch, shared};

pub const NGINX: &str = "site-nginx";
pub const TRAEFIK: &str = "site-traefik";
pub const ALB: &str = "site-alb";

pub struct Site {
    pub namespace: String,
}

impl Site {
    /// It has the Service `web`, whose port 80 is named `http` and has one ready endpoint.
    pub fn new() -> Self {
        static CLASSES: Once = Once::new();
        CLASSES.call_once(|| {
            let controllers = [
                (NGINX, "k8s.io/ingress-nginx"),
                (TRAEFIK, "traefik.io/ingress-controller"),
                (ALB, "ingress.k8s.aws/alb"),
            ];
            let classes = controllers.map(|(name, controller)| {
                json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": name},
                       "spec": {"controller": controller}})
                .to_string()
            });
            shared().apply(&classes.join("\n"));
        });
        let site = Self { namespace: shared().namespace("ingress") };
        site.apply(&[service("web"), slice("web", true)]);
        site
    }

    pub fn apply(&self, objects: &[Value]) {
        shared().apply_in(&self.namespace, &Vec::from_iter(objects.iter().map(Value::to_string)).join("\n"));
    }

    pub fn kubectl(&self, args: &[&str]) -> String {
        shared().kubectl(&[&["-n", &self.namespace], args].concat())
    }

    pub fn launch(&self, args: &[&str]) -> Launch {
        Home::new().launch(&[args, &["-n", &self.namespace]].concat()).kubeconfig(shared().kubeconfig())
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.launch(&[args, &["-o", "json"]].concat()).run().success()).expect("JSON")
    }

    /// Each Ingress's codes, without their common start and with blanks between them.
    pub fn codes(&self, args: &[&str]) -> BTreeMap<String, String> {
        let text = |value: &Value| value.as_str().expect("text").trim_start_matches("ingress-").to_owned();
        let rows = self.json(&[&["get", "ingress"], args].concat());
        let codes = |row: &Value| Vec::from_iter(items(&row["findings"]).iter().map(|it| text(&it["code"]))).join(" ");
        items(&rows).iter().map(|row| (text(&row["name"]), codes(row))).collect()
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn service(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
           "spec": {"clusterIP": "None", "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}})
}

pub fn slice(service: &str, ready: bool) -> Value {
    json!({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
           "metadata": {"name": service, "labels": {"kubernetes.io/service-name": service}},
           "ports": [{"name": "http", "port": 8080}],
           "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": ready}}]})
}

/// A TLS Secret whose certificate ends this many seconds from now. The first name is its common name only.
pub fn secret(name: &str, names: &[&str], seconds: i64) -> Value {
    secret_from(name, names, None, seconds)
}

/// Likewise, with the seconds from now at which it starts.
pub fn secret_from(name: &str, names: &[&str], start: Option<i64>, seconds: i64) -> Value {
    let alternatives = Vec::from_iter(names[1..].iter().map(|name| (*name).to_owned()));
    let mut params = rcgen::CertificateParams::new(alternatives).expect("names");
    params.distinguished_name.push(rcgen::DnType::CommonName, names[0]);
    params.not_after = std::time::SystemTime::from(Timestamp::now() + SignedDuration::from_secs(seconds)).into();
    if let Some(start) = start {
        params.not_before = std::time::SystemTime::from(Timestamp::now() + SignedDuration::from_secs(start)).into();
    }
    let key = rcgen::KeyPair::generate().expect("a key");
    let certificate = params.self_signed(&key).expect("a certificate");
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/tls",
           "stringData": {"tls.crt": certificate.pem(), "tls.key": key.serialize_pem()}})
}

/// `web:80` or `web:http`.
pub fn backend(text: &str) -> Value {
    let (name, port) = text.split_once(':').expect("a port");
    let port = port.parse::<i32>().map_or(json!({"name": port}), |number| json!({"number": number}));
    json!({"service": {"name": name, "port": port}})
}

/// An Ingress of class [`NGINX`]. A rule reads `HOST/PATH TYPE SERVICE:PORT`, and may end early for `Prefix web:80`.
pub fn ingress(name: &str, rules: &[&str]) -> Value {
    let rule = |text: &&str| {
        let mut words = text.split(' ');
        let url = words.next().expect("a URL");
        let (host, path) = url.split_at(url.find('/').expect("a path"));
        let (kind, target) = (words.next().unwrap_or("Prefix"), words.next().unwrap_or("web:80"));
        json!({"host": host, "http": {"paths": [{"path": path, "pathType": kind, "backend": backend(target)}]}})
    };
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name},
           "spec": {"ingressClassName": NGINX, "rules": Vec::from_iter(rules.iter().map(rule))}})
}

pub trait Edit: Sized {
    fn spec(self, field: &str, value: impl Into<Value>) -> Self;
    fn annotate(self, name: &str, value: &str) -> Self;

    fn class(self, name: &str) -> Self {
        self.spec("ingressClassName", name)
    }

    fn nginx(self, name: &str, value: &str) -> Self {
        self.annotate(&format!("nginx.ingress.kubernetes.io/{name}"), value)
    }

    fn tls(self, host: &str, secret: &str) -> Self {
        self.spec("tls", json!([{"hosts": [host], "secretName": secret}]))
    }
}

impl Edit for Value {
    fn spec(mut self, field: &str, value: impl Into<Value>) -> Self {
        self["spec"][field] = value.into();
        self
    }

    fn annotate(mut self, name: &str, value: &str) -> Self {
        self["metadata"]["annotations"][name] = value.into();
        self
    }
}
