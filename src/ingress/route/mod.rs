//! Which rule a request meets, and why each other one loses.

mod candidate;
mod notes;
mod request;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub(crate) use candidate::Candidate;
pub(crate) use request::Request;

use self::candidate::HostFit;
use super::conventions::precedence;
use super::peers::Term;
use super::{Class, Ingress, Peers, Standing, host};

/// The Ingresses that have a say in one request.
pub(crate) struct Route {
    request: Request,
    ingresses: Vec<(Ingress, Class)>,
}

pub(crate) struct Decision<'a> {
    pub(crate) winner: Option<Candidate<'a>>,
    /// The nearest misses first, each with its reason.
    pub(crate) losers: Vec<(Candidate<'a>, String)>,
    /// Where the answer depends on the controller, or on what was not read.
    pub(crate) notes: Vec<String>,
}

/// Gathers the Ingresses for a request, from one class or from all.
pub(crate) fn route(request: &Request, class: Option<&str>, peers: &Peers) -> Route {
    let hosts = [Some(request.host.clone()), host::wildcard_of(&request.host), Some(String::new())];
    let terms = hosts.iter().flatten().flat_map(|host| [Term::Plain(host), Term::Regex(host)]);
    let keys: BTreeSet<_> = terms.chain([Term::DefaultBackend]).flat_map(|term| peers.keys(term)).collect();
    let classed = keys.iter().filter_map(|key| peers.get(key)).map(|ingress| {
        let class = peers.class_of(&ingress);
        (ingress, class)
    });
    let ingresses = classed.filter(|(_, its)| class.is_none_or(|wanted| its.name == wanted)).collect();
    Route { request: request.clone(), ingresses }
}

impl Route {
    /// By Kubernetes' rules: the closest host, then the longest path, then `Exact`, and last a default backend.
    pub(crate) fn decide(&self, peers: &Peers) -> Decision<'_> {
        let mut all = self.candidates(peers);
        // A cluster without any IngressClass gives no ground for preferring one Ingress to another.
        let has_classes = !peers.classes.list().is_empty();
        let is_served = |candidate: &Candidate| !has_classes || candidate.class.standing != Standing::Missing;
        let is_eligible = |candidate: &Candidate| candidate.matches && is_served(candidate) && !candidate.is_canary();
        let order = |candidate: &Candidate| {
            let is_unset = candidate.class.standing == Standing::Unset;
            (
                Reverse((is_eligible(candidate), candidate.matches, candidate.rank)),
                is_unset,
                candidate.class.name.clone(),
            )
        };
        all.sort_by(|a, b| order(a).cmp(&order(b)).then_with(|| precedence(a.class.flavor, a.ingress, b.ingress)));
        let mut all = all.into_iter().peekable();
        let winner = all.next_if(is_eligible);
        let explain = |loser: Candidate<'_>| match &winner {
            _ if loser.is_unevaluated() => "not checked: its expression could not be evaluated".into(),
            _ if !loser.matches => "the path does not match".into(),
            _ if !is_served(&loser) => format!("IngressClass {} does not exist", loser.class.name),
            Some(winner) if !loser.is_canary() => defeat(&loser, winner),
            _ => "a canary only takes a share of its main Ingress's requests".to_owned(),
        };
        let losers: Vec<_> = all.map(|loser| (loser.clone(), explain(loser))).collect();
        let notes = notes::on(&self.request, winner.as_ref(), &losers, peers);
        Decision { winner, losers, notes }
    }

    fn candidates(&self, peers: &Peers) -> Vec<Candidate<'_>> {
        let mut all = Vec::new();
        for (ingress, class) in &self.ingresses {
            for claim in ingress.claims().filter(|claim| HostFit::of(claim.host, &self.request) != HostFit::Foreign) {
                let regex = peers.regex_cause(ingress, class, claim.host);
                all.push(Candidate::of_rule((ingress, class), claim, regex, &self.request));
            }
            // Such a load balancer has an address of its own, which other hosts do not lead to.
            let reaches = |it: &Candidate| it.rank.host != HostFit::Foreign || !ingress.stands_alone(class.flavor);
            all.extend(Candidate::of_default((ingress, class), &self.request).filter(reaches));
        }
        all
    }
}

fn defeat(loser: &Candidate, winner: &Candidate) -> String {
    let (theirs, best) = (loser.rank, winner.rank);
    match () {
        () if loser.class.name != winner.class.name && loser.class.name.is_empty() => "it has no class".into(),
        () if loser.class.name != winner.class.name => format!("it is of another class, {}", loser.class.name),
        () if theirs.is_rule != best.is_rule => "a rule matches".into(),
        () if theirs.host != best.host => "another host fits more closely".into(),
        () if theirs.length != best.length => "a longer path matches".into(),
        () if theirs.exact != best.exact => "Exact goes before a prefix".into(),
        () => format!("{} makes the same claim and comes first", winner.ingress.key()),
    }
}
