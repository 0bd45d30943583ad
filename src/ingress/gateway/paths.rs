//! An Ingress's path and rewrite as a route's match and new path.

use std::sync::LazyLock;

use regex::Regex;

use super::httproute::{NewPath, PathMatch};
use crate::ingress::class::Flavor;
use crate::ingress::model::{Claim, PathType};

/// The endings by which an expression captures the rest of a path, each with the group that holds it.
const TAILS: [(&str, &str); 5] =
    [("(/|$)(.*)", "$2"), ("(?:/|$)(.*)", "$1"), ("/?(.*)", "$1"), ("/(.*)", "$1"), ("/.*", "")];

/// Whether the CRD accepts it as the value of a match.
fn is_plain(path: &str) -> bool {
    static FORM: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^/(?:[-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$").ok());
    let closed = format!("{path}/");
    let is_ambiguous = path.contains("//") || ["/./", "/../", "%2f", "%2F"].iter().any(|part| closed.contains(part));
    path.len() <= 1024 && !is_ambiguous && FORM.as_ref().is_some_and(|form| form.is_match(path))
}

fn or_root(path: &str) -> String {
    Some(path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/").to_owned()
}

/// Whether a route's match may get requests that were meant for a claim which has no match of its own.
pub(super) fn inherits(path: &PathMatch, claim: &Claim, flavor: Flavor) -> bool {
    let literal = claim.path.split(['(', '*', '[', '?', '+', '$', '{', '|', '.', '\\']).next().unwrap_or_default();
    let (value, is_above) = match path {
        PathMatch::Exact(value) => (value, false),
        PathMatch::PathPrefix(value) => {
            let rest = literal.strip_prefix(value.trim_end_matches('/'));
            (value, rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
        }
    };
    // The AWS controller tries patterns as they are listed, and others try the longest first.
    is_above || value.starts_with(literal) && (flavor == Flavor::Alb || claim.path.len() > value.len())
}

/// The match for a claim, and the rewrite to `target`. The error says which of the two has no equal.
pub(super) fn translate(
    claim: &Claim,
    flavor: Flavor,
    is_regex: bool,
    target: Option<&str>,
) -> Result<(PathMatch, Option<NewPath>), String> {
    let open = claim.path.trim_end_matches('$');
    let tail = TAILS.iter().filter(|_| is_regex).find_map(|(tail, group)| Some((open.strip_suffix(tail)?, *group)));
    let is_glob = flavor == Flavor::Alb && claim.path_type == PathType::ImplementationSpecific;
    let (literal, exact) = match (tail, claim.path.strip_suffix("/*")) {
        (Some((start, _)), _) => (start, false),
        (None, Some(start)) if claim.path_type == PathType::ImplementationSpecific && !is_regex => (start, false),
        _ => (claim.path, is_glob || claim.path_type == PathType::Exact),
    };
    let is_pattern = is_regex || claim.path_type == PathType::ImplementationSpecific;
    let value = if exact { literal.to_owned() } else { or_root(literal) };
    if !is_plain(&value) || is_pattern && value.contains(['(', ')', '*', '+', '$']) {
        return Err("a route matches only whole paths and plain prefixes".into());
    }
    let rewrite = match target.filter(|target| *target != claim.path) {
        None => None,
        Some(target) => {
            let group = tail.map(|(_, group)| group).filter(|group| !group.is_empty());
            let start = group.and_then(|group| target.strip_suffix(group)).filter(|start| start.ends_with('/'));
            if !is_plain(start.unwrap_or(target)) || start.unwrap_or(target).contains('$') {
                return Err(format!("the rewrite to {target} replaces neither a prefix nor the whole path"));
            }
            Some(match start {
                Some(start) => NewPath::Prefix { replace_prefix_match: or_root(start) },
                // Without a captured group, ingress-nginx sends every request to the target itself.
                None => NewPath::Whole { replace_full_path: target.to_owned() },
            })
        }
    };
    Ok((if exact { PathMatch::Exact(value) } else { PathMatch::PathPrefix(value) }, rewrite))
}
