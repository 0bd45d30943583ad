//! Kinds of object, and their addresses on the API server.

use std::borrow::Cow;
use std::fmt;

use kube::core::{NamespaceResourceScope, Resource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Error, Key};

/// A kind of object in whichever version the cluster prefers, unless it was made from a [`ResourceType`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    group: Cow<'static, str>,
    name: Cow<'static, str>,
    plural: Cow<'static, str>,
    namespaced: bool,
    pub(super) version: Option<Cow<'static, str>>,
}

impl Kind {
    /// A kind whose objects live in namespaces. The core group is the empty one.
    pub const fn namespaced(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self::constant(group, name, plural, true)
    }

    /// A kind whose objects belong to the whole cluster.
    pub const fn cluster_wide(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self::constant(group, name, plural, false)
    }

    const fn constant(group: &'static str, name: &'static str, plural: &'static str, namespaced: bool) -> Self {
        let (group, name, plural) = (Cow::Borrowed(group), Cow::Borrowed(name), Cow::Borrowed(plural));
        Self { group, name, plural, namespaced, version: None }
    }

    /// The API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The `kind` of its objects, such as `Ingress`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The resource name, such as `ingresses`.
    pub fn plural(&self) -> &str {
        &self.plural
    }

    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.namespaced
    }

    /// Whether this is one of Kubernetes' own kinds, whose plural needs no group to be understood.
    pub(crate) fn is_built_in(&self) -> bool {
        const GROUPS: [&str; 10] = [
            "admissionregistration.k8s.io",
            "apiextensions.k8s.io",
            "apiregistration.k8s.io",
            "certificates.k8s.io",
            "coordination.k8s.io",
            "discovery.k8s.io",
            "networking.k8s.io",
            "rbac.authorization.k8s.io",
            "scheduling.k8s.io",
            "storage.k8s.io",
        ];
        !self.group.contains('.') || GROUPS.contains(&self.group())
    }

    /// The version that nearly every cluster prefers, where that is known without asking.
    pub(super) fn usual_version(&self) -> Option<&'static str> {
        (self.is_built_in() && self.group != "autoscaling").then_some("v1")
    }
}

/// The name that kubectl takes: `ingresses`, `applications.apps.kurator.dev` or `widgets.v2.example.com`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{}.{version}.{}", self.plural, self.group),
            None if self.is_built_in() => f.write_str(&self.plural),
            None => write!(f, "{}.{}", self.plural, self.group),
        }
    }
}

impl From<&Kind> for Kind {
    fn from(kind: &Kind) -> Self {
        kind.clone()
    }
}

impl From<&ResourceType> for Kind {
    fn from(resource: &ResourceType) -> Self {
        Self { version: Some(resource.version.clone().into()), ..resource.kind.clone() }
    }
}

/// A kind in one version: all that is needed to address its objects.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ResourceType {
    kind: Kind,
    version: String,
}

impl ResourceType {
    /// A type known only at run time.
    pub fn new(group: &str, version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let own = |text: &str| Cow::Owned(text.to_owned());
        let kind = Kind { group: own(group), name: own(kind), plural: own(plural), namespaced, version: None };
        Self { kind, version: version.to_owned() }
    }

    /// The type of a `k8s-openapi` or `kube::CustomResource` struct.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        let namespaced = std::any::TypeId::of::<K::Scope>() == std::any::TypeId::of::<NamespaceResourceScope>();
        Self::new(&K::group(&()), &K::version(&()), &K::kind(&()), &K::plural(&()), namespaced)
    }

    /// The kind, whatever the version.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The version, such as `v1`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The `apiVersion` of its objects.
    pub fn api_version(&self) -> String {
        match self.kind.group() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// The path of the objects of one namespace, or of all if it is empty.
    pub(crate) fn collection_path(&self, namespace: &str) -> Result<String, Error> {
        let mut path = match self.kind.group() {
            "" => format!("/api/{}", segment(&self.version)?),
            group => format!("/apis/{}/{}", segment(group)?, segment(&self.version)?),
        };
        if self.kind.namespaced && !namespace.is_empty() {
            path = format!("{path}/namespaces/{}", segment(namespace)?);
        }
        Ok(format!("{path}/{}", segment(self.kind.plural())?))
    }

    pub(crate) fn object_path(&self, key: &Key) -> Result<String, Error> {
        if self.kind.namespaced && key.namespace().is_empty() {
            return Err(Error::InvalidName(String::new()));
        }
        Ok(format!("{}/{}", self.collection_path(key.namespace())?, segment(key.name())?))
    }
}

/// One segment of a path. A name from an object's spec cannot reach another object or a subresource through it.
pub(super) fn segment(text: &str) -> Result<impl fmt::Display, Error> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Error::InvalidName(text.to_owned()));
    }
    Ok(utf8_percent_encode(text, ESCAPED))
}

/// A path with a query. Pairs with an empty value are left out.
pub(crate) fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()));
    format!("{path}?{}", query.finish())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Namespace, Pod};

    use super::*;

    #[test]
    fn a_name_cannot_leave_its_path_segment() {
        let pods = ResourceType::of::<Pod>();
        for name in ["..", "web/exec", "web%2Fexec", ""] {
            assert!(matches!(pods.object_path(&Key::new("shop", name)), Err(Error::InvalidName(_))), "{name}");
        }
        let path = pods.object_path(&Key::new("shop", "a?b#c")).unwrap();
        assert_eq!(path, "/api/v1/namespaces/shop/pods/a%3Fb%23c");
    }

    #[test]
    fn a_cluster_wide_type_ignores_the_namespace() {
        let path = ResourceType::of::<Namespace>().object_path(&Key::new("shop", "web")).unwrap();
        assert_eq!(path, "/api/v1/namespaces/web");
    }
}
