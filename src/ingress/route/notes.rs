//! Where a controller may answer a request differently from Kubernetes' rules.

use std::collections::BTreeSet;

use super::candidate::HostFit;
use super::{Candidate, Request};
use crate::cluster::Scope;
use crate::ingress::class::Flavor;
use crate::ingress::conventions::NGINX;
use crate::ingress::model::PathType;
use crate::ingress::{Peers, Standing, host};

pub(super) fn on(
    request: &Request,
    winner: Option<&Candidate>,
    losers: &[(Candidate, String)],
    peers: &Peers,
) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(winner) = winner {
        let (kin, strangers): (Vec<_>, Vec<_>) =
            losers.iter().map(|(loser, _)| loser).partition(|loser| loser.class.name == winner.class.name);
        on_class(winner, &strangers, &mut notes);
        on_matching(request, winner, &kin, &mut notes);
        on_handling(request, winner, &kin, &mut notes);
    }
    for (loser, _) in losers.iter().filter(|(loser, _)| loser.is_unevaluated()) {
        notes.push(format!("{} on {} could not be evaluated, and may win.", loser.rule(), loser.ingress.key()));
    }
    if peers.scope != Scope::All {
        notes.push(format!("Only Ingresses in {} were read. One in another namespace may win.", peers.scope));
    }
    notes
}

fn on_class(winner: &Candidate, strangers: &[&Candidate], notes: &mut Vec<String>) {
    match winner.class.standing {
        Standing::Missing => {
            notes.push(format!("IngressClass {} does not exist, so it may not be served.", winner.class.name))
        }
        Standing::Unset => notes.push("It has no class, and only some controllers serve such an Ingress.".into()),
        Standing::NotChecked => notes.push("IngressClasses could not be read, so its class is not checked.".into()),
        Standing::Controller(_) | Standing::Annotated => {}
    }
    let answers = |other: &&&Candidate| {
        other.matches && other.rank.host != HostFit::Foreign && other.class.standing != Standing::Missing
    };
    let names: BTreeSet<_> = strangers.iter().filter(answers).map(|other| other.class.name.as_str()).collect();
    for name in names {
        let whose = if name.is_empty() { "An Ingress without a class".into() } else { format!("Class {name}") };
        notes
            .push(format!("{whose} has an answer too. It depends on which controller the host's DNS record leads to."));
    }
}

fn on_matching(request: &Request, winner: &Candidate, kin: &[&Candidate], notes: &mut Vec<String>) {
    let (flavor, rank) = (winner.class.flavor, winner.rank);
    let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    let rivals = || kin.iter().filter(|other| other.matches && !other.is_canary());
    note(
        winner.regex.is_none() && winner.claim.is_some_and(|claim| claim.path_type == PathType::ImplementationSpecific),
        match flavor {
            Flavor::Traefik => {
                "ImplementationSpecific depends on the controller. This one takes it as a prefix of the text, unless \
                 router.pathmatcher says otherwise."
            }
            Flavor::Nginx => {
                "ImplementationSpecific depends on the controller. This one takes it as a prefix of the text."
            }
            Flavor::Alb => {
                "ImplementationSpecific depends on the controller. This one takes it as a pattern with * and ?."
            }
            Flavor::Other => "ImplementationSpecific depends on the controller. It is read as Prefix here.",
        },
    );
    note(
        rivals().any(|other| other.rank == rank),
        match flavor {
            Flavor::Nginx => "Which of two equal claims wins depends on the controller. ingress-nginx takes the older.",
            Flavor::Alb => "Which of two equal claims wins depends on the controller. This one goes by group.order.",
            _ => "Which of two equal claims wins depends on the controller.",
        },
    );
    note(
        matches!(flavor, Flavor::Nginx | Flavor::Other)
            && kin.iter().any(|it| it.rank.is_rule && it.rank.host > rank.host),
        "A closer host has rules, though none for this path. Whether the request goes on to this one depends on the \
         controller: ingress-nginx answers 404.",
    );
    note(
        rank.host == HostFit::Foreign,
        "Whether a default backend serves hosts that its Ingress does not name depends on the controller: \
         ingress-nginx answers 404.",
    );
    let begins_path = |other: &&Candidate| {
        let as_text =
            other.claim.is_some_and(|it| it.path_type == PathType::Prefix && request.path.starts_with(it.path));
        as_text && !other.matches && other.rank > rank
    };
    note(
        flavor == Flavor::Traefik && kin.iter().any(begins_path),
        "It depends on the controller: without strictPrefixMatching, Traefik lets a longer Prefix match part of a segment.",
    );
    note(
        flavor == Flavor::Alb && rivals().any(|other| other.ingress.key() != winner.ingress.key()),
        "It depends on the controller: the AWS controller tries a group's Ingresses in group.order, whatever their \
         paths, and gives each other Ingress its own load balancer.",
    );
    if let Some((cause, annotation)) = &winner.regex {
        notes.push(format!(
            "It depends on the controller: {annotation} on {cause} makes ingress-nginx try every path of this host as \
             a case-insensitive regular expression, the longest first."
        ));
    }
}

fn on_handling(request: &Request, winner: &Candidate, kin: &[&Candidate], notes: &mut Vec<String>) {
    let (ingress, flavor) = (winner.ingress, winner.class.flavor);
    if let Some(target) = ingress.redirect(flavor) {
        notes.push(format!("ingress-nginx redirects the client to {target}, and does not call the backend."));
    }
    for canary in kin.iter().filter(|other| other.is_canary() && other.matches && other.rank == winner.rank) {
        let ((weight, total), key) = (canary.ingress.canary_share(), canary.ingress.key());
        let chosen =
            ["canary-by-header", "canary-by-cookie"].iter().any(|by| canary.ingress.setting(NGINX, by).is_some());
        let also = if chosen { ", and those that ask for it by header or cookie" } else { "" };
        notes.push(format!("The canary {key} sends {weight} in {total} requests to {}{also}.", canary.backend));
    }
    let has_tls = |candidate: &Candidate| {
        let lists = |hosts: &[String]| hosts.is_empty() || hosts.iter().any(|it| host::admits(it, &request.host));
        candidate.ingress.spec.tls.iter().any(|tls| lists(&tls.hosts))
    };
    let secured = has_tls(winner) || kin.iter().any(|other| other.rank.host == winner.rank.host && has_tls(other));
    if request.secure && !secured && flavor != Flavor::Alb {
        notes.push("No tls item names this host, so the certificate depends on the controller.".into());
    }
    if !request.secure && secured && flavor == Flavor::Nginx && ingress.nginx_switch("ssl-redirect") != Some(false) {
        notes.push("By default, ingress-nginx first redirects the client to https.".into());
    }
}
