//! Accepts connections, and keeps each request within its limits.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::RwLock;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::certificates::Certificates;
use super::{Address, Mounted, Server, reviews, routes};
use crate::operator::source::POLL;
use crate::operator::{Error, RouteResponse};

const MAX_CONNECTIONS: usize = 512;
/// For a handshake, and for a body.
const READ_TIME: Duration = Duration::from_secs(10);
/// Longer than Go's clients keep an idle connection, so that it is they who close it.
const IDLE_TIME: Duration = Duration::from_secs(100);

/// Dropping it closes the socket and every connection.
pub(super) struct Listener {
    pub(super) socket: SocketAddr,
    pub(super) state: Arc<State>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

pub(super) struct State {
    pub(super) apps: RwLock<BTreeMap<u64, Arc<Mounted>>>,
    pub(super) authority: watch::Sender<Vec<u8>>,
    pub(super) token: String,
    tls: RwLock<Arc<ServerConfig>>,
}

impl Listener {
    pub(super) fn start(server: &Server) -> Result<Self, Error> {
        let address = server.address.clone().unwrap_or_else(Address::loopback);
        let certificates = match &server.certificates {
            Some(folder) => Certificates::read(folder)?,
            None => Certificates::generate(vec![address.host(), "localhost".into(), "127.0.0.1".into()])
                .map_err(|error| Error::Tls(error.to_string()))?,
        };
        let state = Arc::new(State {
            apps: RwLock::default(),
            authority: watch::Sender::new(certificates.authority.clone()),
            token: format!("{:016x}", fastrand::u64(..)),
            tls: RwLock::new(certificates.config().map_err(Error::Tls)?),
        });
        let address = server.socket.unwrap_or_else(|| address.socket());
        let bind = || {
            let listener = std::net::TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, TcpListener::from_std(listener)?))
        };
        let (socket, listener) = bind().map_err(|cause| Error::Listen { address, cause })?;
        let accepting = tokio::spawn(accept(listener, Arc::clone(&state)));
        let following = tokio::spawn(follow(server.certificates.clone(), certificates, Arc::clone(&state)));
        Ok(Self { socket, state, _tasks: [accepting, following].map(AbortOnDropHandle::new) })
    }
}

impl State {
    pub(super) fn app_of(&self, group: &str, plural: &str) -> Option<Arc<Mounted>> {
        self.find(group, |kind| kind.plural == plural)
    }

    pub(super) fn find(
        &self,
        group: &str,
        is_it: impl Fn(&crate::operator::ManifestKind) -> bool,
    ) -> Option<Arc<Mounted>> {
        let has_it =
            |app: &&Arc<Mounted>| app.loaded.manifest.group == group && app.loaded.manifest.kinds.iter().any(&is_it);
        self.apps.read().values().find(has_it).cloned()
    }
}

/// Files that do not fit together, as in the middle of a renewal, leave the old certificate in use.
async fn follow(folder: Option<PathBuf>, mut seen: Certificates, state: Arc<State>) {
    let Some(folder) = folder else { return };
    loop {
        tokio::time::sleep(POLL).await;
        let Some(now) = Certificates::read(&folder).ok().filter(|now| *now != seen) else { continue };
        let outcome = now.config().map(|config| *state.tls.write() = config);
        if outcome.is_ok() && *state.authority.borrow() != now.authority {
            state.authority.send_replace(now.authority.clone());
        }
        for app in state.apps.read().values() {
            match &outcome {
                Ok(()) => app.context.log(format_args!("read the certificate in {} anew", folder.display())),
                Err(cause) => app.context.error(format_args!("keeps its old certificate: {cause}")),
            }
        }
        seen = now;
    }
}

async fn accept(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => _ = connections.spawn(converse(stream, Arc::clone(&state))),
                // Out of file descriptors, most likely.
                Err(_) => tokio::time::sleep(POLL).await,
            },
        }
    }
}

/// A failed connection is its client's to report.
async fn converse(stream: TcpStream, state: Arc<State>) {
    let _ = stream.set_nodelay(true);
    let acceptor = TlsAcceptor::from(Arc::clone(&state.tls.read()));
    let Ok(Ok(stream)) = timeout(READ_TIME, acceptor.accept(stream)).await else { return };
    let service = hyper::service::service_fn(|request| async {
        let RouteResponse { status, headers, body } = answer(&state, request).await.unwrap_or_else(|failure| failure);
        let mut response = Response::new(Full::new(body));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok::<_, Infallible>(response)
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

pub(super) type Outcome = Result<RouteResponse, RouteResponse>;

async fn answer(state: &State, request: Request<Incoming>) -> Outcome {
    let (head, body) = request.into_parts();
    // An update carries two objects of up to 3 MiB, and a conversion a whole page of a list.
    let (path, limit) = match head.uri.path() {
        path @ ("/validate" | "/mutate" | "/probe") => (path, 8 << 20),
        path @ "/convert" => (path, 64 << 20),
        _ => return routes::answer(state, head, body).await,
    };
    if head.method != Method::POST {
        let mut refusal = RouteResponse::failure(StatusCode::METHOD_NOT_ALLOWED, format!("{path} takes only POST"));
        refusal.headers.insert(http::header::ALLOW, http::HeaderValue::from_static("POST"));
        return Err(refusal);
    }
    let body = read(body, limit).await?;
    let review = match path {
        "/convert" => reviews::conversion(state, &body).await,
        _ => reviews::admission(state, path, &body).await,
    };
    let review = review
        .map_err(|error| RouteResponse::failure(StatusCode::BAD_REQUEST, format!("malformed review: {error}")))?;
    Ok(RouteResponse::json(&review))
}

pub(super) async fn read(body: Incoming, limit: usize) -> Result<Bytes, RouteResponse> {
    let too_large =
        || RouteResponse::failure(StatusCode::PAYLOAD_TOO_LARGE, format!("the body exceeds {} MiB", limit >> 20));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match timeout(READ_TIME, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(RouteResponse::failure(StatusCode::BAD_REQUEST, error)),
        Err(_) => Err(RouteResponse::failure(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")),
    }
}
