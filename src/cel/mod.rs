//! CEL with Kubernetes' libraries.
