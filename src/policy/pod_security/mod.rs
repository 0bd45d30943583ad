//! The Pod Security Standards, as `validate.podSecurity` applies them.
