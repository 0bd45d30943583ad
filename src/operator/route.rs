//! Calls to an object's custom routes.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use k8s_openapi::api::authentication::v1::UserInfo;
use serde_json::Value;

use crate::cluster::{Key, ResourceType};

/// A call by a user who is known to have the right to make it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RouteRequest {
    /// The kind and version in the path.
    pub resource: ResourceType,
    /// The object in the path. It need not exist.
    pub key: Key,
    /// The HTTP method.
    pub method: Method,
    /// What follows the object's name, without slashes at its ends.
    pub path: String,
    /// The decoded pairs of the query.
    pub query: Vec<(String, String)>,
    /// The headers, without `Authorization`.
    pub headers: HeaderMap,
    /// The body.
    pub body: Bytes,
    /// The caller.
    pub user: UserInfo,
}

impl RouteRequest {
    /// A call without query, headers or body, by nobody in particular.
    pub fn new(resource: ResourceType, key: Key, method: Method, path: &str) -> Self {
        let (query, headers, body, user) = Default::default();
        Self { resource, key, method, path: path.trim_matches('/').to_owned(), query, headers, body, user }
    }
}

/// A route's answer.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RouteResponse {
    /// The status, 200 by default.
    pub status: StatusCode,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: Bytes,
}

impl RouteResponse {
    /// A successful answer in JSON.
    pub fn json(body: &Value) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        Self { status: StatusCode::OK, headers, body: body.to_string().into() }
    }

    /// A failure as Kubernetes reports one, so that its clients show the message.
    pub fn failure(status: StatusCode, message: impl ToString) -> Self {
        let body = serde_json::json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure",
            "code": status.as_u16(), "message": message.to_string(),
        });
        Self { status, ..Self::json(&body) }
    }
}

/// The RBAC verb that a caller needs for a method.
pub(super) fn verb(method: &Method) -> &'static str {
    match *method {
        Method::GET | Method::HEAD | Method::OPTIONS => "get",
        Method::PUT => "update",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ => "create",
    }
}

/// The RBAC subresource that guards a path: its first segment.
pub(super) fn subresource(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}
