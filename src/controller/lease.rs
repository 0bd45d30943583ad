//! One candidate's side of a Lease, compatible with client-go's leader election.
//!
//! No clock is compared with another machine's. A holder writes for two thirds of the duration from the moment it
//! *sent* a renewal; a rival takes over a whole duration after it *saw* the Lease change.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::time::{Instant, sleep};

use super::{Client, call::lost_race};
use crate::{
    cluster::{Error, Fence, Key, Writer},
    runner::Context,
};

pub(super) struct Candidate<'a> {
    writer: &'a Writer,
    key: &'a Key,
    duration: Duration,
    identity: String,
    rival: Option<Rival>,
    /// Whether a write may have put our name in the Lease.
    may_hold: bool,
}

/// Another's claim, as last seen.
struct Rival {
    holder: String,
    duration: Duration,
    /// Nothing if the Lease has been deleted since.
    version: Option<String>,
    seen: Instant,
}

/// A time of holding the Lease. Dropping it closes the fence.
pub(super) struct Term {
    pub fence: Fence,
    lease: Lease,
}

impl Drop for Term {
    fn drop(&mut self) {
        self.fence.close();
    }
}

impl<'a> Candidate<'a> {
    pub fn new(writer: &'a Writer, key: &'a Key, duration: Duration) -> Self {
        let host = nix::sys::utsname::uname().map(|names| names.nodename().to_string_lossy().into_owned());
        let identity = format!("{}_{}_{:08x}", host.unwrap_or_default(), std::process::id(), fastrand::u32(..));
        Self { writer, key, duration, identity, rival: None, may_hold: false }
    }

    fn period(&self) -> Duration {
        self.duration / 8
    }

    fn window(&self) -> Duration {
        self.duration * 2 / 3
    }

    /// Tries until it holds the Lease, and says meanwhile who or what is in the way.
    pub async fn acquire(&mut self, context: &Context) -> Term {
        let mut reported = None;
        loop {
            match self.try_acquire().await {
                Ok(Ok(term)) => {
                    context.log(format_args!("holds the Lease {} as {}", self.key, self.identity));
                    return term;
                }
                Ok(Err(holder)) => context.waiting(format_args!("the Lease {} is held by {holder}", self.key)),
                // Another candidate was quicker, or the answer came too late to be of use.
                Err(error) if error.is_conflict() || matches!(error, Error::Fenced) => {}
                Err(error) => {
                    let text = format!("cannot take the Lease {}: {error}", self.key);
                    if reported.as_ref() != Some(&text) {
                        context.error(&text);
                    }
                    context.waiting(reported.insert(text));
                }
            }
            sleep(self.period()).await;
        }
    }

    /// A term, or else the holder.
    async fn try_acquire(&mut self) -> Result<Result<Term, String>, Error> {
        let found = Client::<Lease>::new(self.writer).get(self.key).await?;
        self.observe(found.as_ref());
        if let Some(rival) = self.rival.as_ref().filter(|rival| rival.seen.elapsed() < rival.duration) {
            return Ok(Err(rival.holder.clone()));
        }
        let (exists, now) = (found.is_some(), Some(MicroTime(Timestamp::now())));
        let (namespace, name) = (Some(self.key.namespace().into()), Some(self.key.name().into()));
        let blank = || Lease { metadata: ObjectMeta { namespace, name, ..ObjectMeta::default() }, spec: None };
        let mut lease = found.unwrap_or_else(blank);
        let changes_hands = exists && !self.holds(&lease);
        let spec = lease.spec.get_or_insert_default();
        spec.lease_transitions = Some(spec.lease_transitions.unwrap_or(0).saturating_add(changes_hands.into()));
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(self.duration.as_secs().try_into().unwrap_or(i32::MAX));
        (spec.acquire_time, spec.renew_time) = (now.clone(), now);

        let fence = Fence::open_for(self.window());
        let client = Client::new(&self.writer.fenced(fence.clone()));
        self.may_hold = true;
        let lease = if exists { client.update(&lease).await? } else { client.create(&lease).await? };
        self.rival = None;
        Ok(Ok(Term { fence, lease }))
    }

    fn observe(&mut self, lease: Option<&Lease>) {
        let version = lease.and_then(|lease| lease.metadata.resource_version.clone());
        if self.rival.as_ref().is_some_and(|rival| rival.version == version) {
            return;
        }
        let seen = Instant::now();
        self.rival = match lease {
            // The holder of a Lease that was deleted may not know yet.
            None => self.rival.take().map(|rival| Rival { version, seen, ..rival }),
            Some(lease) => holder(lease).filter(|holder| *holder != self.identity).map(|holder| {
                let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
                let duration = seconds.map_or(self.duration, Duration::from_secs);
                Rival { holder: holder.to_owned(), duration, version, seen }
            }),
        };
    }

    /// Renews the Lease until it is lost, closes the fence, and returns why.
    pub async fn hold(&self, term: &mut Term) -> String {
        let (fence, mut trouble) = (term.fence.clone(), None);
        let client = Client::new(&self.writer.fenced(fence.clone()));
        let renewing = async {
            loop {
                sleep(self.period()).await;
                match self.renew(&client, term).await {
                    Ok(None) => trouble = None,
                    Ok(Some(loss)) => return loss,
                    Err(Error::Fenced) => {}
                    Err(error) => trouble = Some(error),
                }
            }
        };
        let loss = tokio::select! {
            loss = renewing => Some(loss),
            () = fence.closed() => None,
        };
        fence.close();
        loss.unwrap_or_else(|| match trouble {
            Some(error) => format!("it could not be renewed: {error}"),
            None => "it was not renewed in time".into(),
        })
    }

    /// Returns how the Lease was lost, if it was.
    async fn renew(&self, client: &Client<Lease>, term: &mut Term) -> Result<Option<String>, Error> {
        let (sent, sent_wall) = (Instant::now(), SystemTime::now());
        term.lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        match client.update(&term.lease).await {
            Ok(lease) => {
                term.lease = lease;
                let spent = sent.elapsed().max(sent_wall.elapsed().unwrap_or_default());
                term.fence.extend(self.window().saturating_sub(spent));
            }
            Err(error) if error.is_conflict() || error.is_not_found() => match client.get(self.key).await? {
                // Someone edited it, or the answer to a renewal was lost.
                Some(lease) if self.holds(&lease) => term.lease = lease,
                Some(lease) => return Ok(Some(format!("it is now held by {}", holder(&lease).unwrap_or("nobody")))),
                None => return Ok(Some("it was deleted".into())),
            },
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Lets the next candidate in at once, if the Lease is still ours. The fence must be closed.
    pub async fn release(&self) -> Result<(), Error> {
        if !self.may_hold {
            return Ok(());
        }
        let client = Client::<Lease>::new(self.writer);
        while let Some(mut lease) = client.get(self.key).await?.filter(|lease| self.holds(lease)) {
            lease.spec = lease.spec.map(|spec| LeaseSpec { holder_identity: None, ..spec });
            match client.update(&lease).await {
                // A renewal that was abandoned has arrived after all.
                Err(error) if lost_race(&error) => {}
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }

    fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
