//! The one place that chooses the process's TLS provider.

/// Installs ring, unless the program that uses this library has installed a provider of its own.
#[expect(deprecated, reason = "ring is kube's default provider, and the other would add a large C build")]
pub(crate) fn install_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
