//! A stand-in for a kubelet on loopback, which serves logs to the real API server.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use rustls::pki_types::PrivateKeyDer;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Every container's log says whose it is, and goes on with the lines that the test writes.
pub struct Kubelet {
    pub port: u16,
    lines: watch::Sender<Vec<String>>,
    /// Ends the logs that are being followed.
    breaks: watch::Sender<()>,
}

impl Kubelet {
    pub async fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let config =
            crate::support::tls_server().with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubelet = Self {
            port: listener.local_addr().unwrap().port(),
            lines: watch::Sender::default(),
            breaks: watch::Sender::new(()),
        };
        let (lines, breaks) = (kubelet.lines.clone(), kubelet.breaks.clone());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let Ok(socket) = acceptor.accept(socket).await else { continue };
                let (lines, breaks) = (lines.clone(), breaks.clone());
                let service = hyper::service::service_fn(move |request| {
                    let log = log(&request, lines.subscribe(), breaks.subscribe());
                    async { Ok::<_, Infallible>(Response::new(StreamBody::new(log))) }
                });
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(hyper_util::rt::TokioIo::new(socket), service),
                );
            }
        });
        kubelet
    }

    pub fn write(&self, line: &str) {
        self.lines.send_modify(|lines| lines.push(format!("{} {line}\n", jiff::Timestamp::now())));
    }

    pub fn break_off(&self) {
        self.breaks.send_replace(());
    }
}

/// Like a kubelet, it repeats lines for a reader that asks since a whole second.
fn log(
    request: &Request<Incoming>,
    lines: watch::Receiver<Vec<String>>,
    mut breaks: watch::Receiver<()>,
) -> stream::BoxStream<'static, Result<Frame<Bytes>, Infallible>> {
    let whose = request.uri().path().rsplit('/').take(2).collect::<Vec<_>>().join(" in ");
    let previous = request.uri().query().is_some_and(|query| query.contains("previous=true"));
    let first = format!("2026-01-01T00:00:00Z {} {whose}\n", if previous { "crashed:" } else { "started:" });
    let rest = stream::unfold((lines, 0), async |(mut lines, sent)| {
        let line = lines.wait_for(|lines| lines.len() > sent).await.ok()?[sent].clone();
        Some((line, (lines, sent + 1)))
    });
    let rest = rest.take(if previous { 0 } else { usize::MAX }).take_until(async move { breaks.changed().await });
    stream::iter([first]).chain(rest).map(|line| Ok(Frame::data(line.into()))).boxed()
}
