//! The HTTPS server for webhooks and custom routes.

mod address;
mod budget;
mod certificates;
mod listener;
mod mounted;
mod password;
mod reviews;
mod routes;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

pub use address::Address;
use listener::Listener;
pub(super) use mounted::Mounted;
pub(crate) use mounted::Offered;
use password::Password;

use super::{Error, RouteRequest, RouteResponse};
use crate::cluster::Kind;

/// Serves `/validate`, `/mutate`, `/convert` and custom routes over TLS, for all operators that are given a clone of it.
///
/// `/validate` and `/mutate` ask an app only if a secret follows, which the operator registers with the API server.
///
/// It listens while one of them runs. The default has no address, so it serves only routes, on loopback.
#[derive(Clone, Default)]
#[must_use]
pub struct Server {
    address: Option<Address>,
    socket: Option<SocketAddr>,
    certificates: Option<PathBuf>,
    listener: Arc<Mutex<Weak<Listener>>>,
}

impl Server {
    /// A server that the API server reaches at this address. It listens on the URL's port, on loopback if the URL's host
    /// is, or behind a Service on port 9443.
    pub fn at(address: Address) -> Self {
        Self { address: Some(address), ..Self::default() }
    }

    /// Listens here instead.
    pub fn listening_on(self, socket: SocketAddr) -> Self {
        Self { socket: Some(socket), ..self }
    }

    /// Uses `tls.crt`, `tls.key` and, if it is there, `ca.crt` from this folder, and follows their changes. Otherwise it
    /// generates a certificate.
    pub fn with_certificates(self, folder: impl Into<PathBuf>) -> Self {
        Self { certificates: Some(folder.into()), ..self }
    }

    /// Where it listens, while it does.
    pub fn local_address(&self) -> Option<SocketAddr> {
        self.listener().map(|listener| listener.socket)
    }

    /// The certificates, in PEM, by which a client can trust it while it listens.
    pub fn authority(&self) -> Option<Vec<u8>> {
        self.listener().map(|listener| listener.state.authority.borrow().clone())
    }

    pub(crate) fn address(&self) -> Option<&Address> {
        self.address.as_ref()
    }

    /// The routes that the app of a kind answers or declares, in each of its versions.
    pub(crate) fn routes(&self, kind: &Kind) -> Vec<Offered> {
        let app = self.listener().and_then(|listener| listener.state.app_of(kind.group(), kind.plural()));
        app.map(|app| app.routes(kind.name())).unwrap_or_default()
    }

    /// Calls a route from within the process, as the user of the app's own connection and with that user's rights.
    pub(crate) async fn call(&self, request: RouteRequest) -> RouteResponse {
        let kind = request.resource.kind();
        match self.listener().and_then(|listener| listener.state.app_of(kind.group(), kind.plural())) {
            Some(app) => routes::call_as_self(&app, request).await,
            None => routes::not_found(),
        }
    }

    fn listener(&self) -> Option<Arc<Listener>> {
        self.listener.lock().upgrade()
    }

    pub(super) fn mount(&self) -> Result<Mount, Error> {
        let mut shared = self.listener.lock();
        let listener = match shared.upgrade() {
            Some(listener) => listener,
            None => Arc::new(Listener::start(self)?),
        };
        *shared = Arc::downgrade(&listener);
        let address = self.address.as_ref().map(|address| address.bound_to(listener.socket.port()));
        Ok(Mount { listener, address, id: fastrand::u64(..), reached: AtomicBool::new(false) })
    }
}

/// One operator's place in a server.
pub(super) struct Mount {
    listener: Arc<Listener>,
    address: Option<Address>,
    id: u64,
    /// Whether the API server has been seen to reach it.
    reached: AtomicBool,
}

/// What the API server needs to call the server now.
pub(super) struct Endpoint {
    pub(super) address: Address,
    authority: Vec<u8>,
    /// Random, and the server's own.
    pub(super) token: String,
    password: Password,
}

impl Endpoint {
    pub(super) fn client_config(&self, path: &str) -> Value {
        self.address.client_config(path, Some(&self.authority))
    }

    /// For `validate` or `mutate`.
    pub(super) fn admission_config(&self, verb: &str) -> Value {
        self.client_config(&self.password.path(verb))
    }
}

impl Mount {
    pub(super) fn set(&self, app: Mounted) -> Result<(), Error> {
        let mut apps = self.listener.state.apps.write();
        let (ours, others) = (&app.loaded.manifest, apps.iter().filter(|(id, _)| **id != self.id));
        for theirs in others.map(|(_, other)| &other.loaded.manifest).filter(|theirs| theirs.group == ours.group) {
            if let Some(kind) = ours.kinds.iter().find(|kind| theirs.kind(&kind.name).is_some()) {
                return Err(Error::Taken { app: theirs.app_name.clone(), kind: kind.name.clone() });
            }
        }
        apps.insert(self.id, Arc::new(app));
        Ok(())
    }

    /// Where the routes are.
    pub(super) fn url(&self) -> String {
        self.address.as_ref().map_or_else(|| format!("https://{}", self.listener.socket), ToString::to_string)
    }

    pub(super) fn endpoint(&self) -> Option<Endpoint> {
        let state = &self.listener.state;
        let (address, authority) = (self.address.clone()?, state.authority.borrow().clone());
        Some(Endpoint { address, authority, token: state.token.clone(), password: state.password.clone() })
    }

    /// Fires when the API server must be told to trust other certificates.
    pub(super) fn trust(&self) -> watch::Receiver<Vec<u8>> {
        self.listener.state.authority.subscribe()
    }

    pub(super) fn is_reached(&self) -> bool {
        self.reached.load(Ordering::Relaxed)
    }

    pub(super) fn mark_reached(&self) {
        self.reached.store(true, Ordering::Relaxed);
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        self.listener.state.apps.write().remove(&self.id);
    }
}
