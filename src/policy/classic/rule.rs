//! One rule, compiled.

use serde_json::Value;

use super::{
    Assertion, Facts,
    action::Actions,
    foreach::Guard,
    generate::Generation,
    matching::{Block, WithoutUser},
    mutate::{Mutation, Target},
    validate::Validation,
    verify_images::ImageChecks,
};
use crate::policy::{
    Malformed, Phase, Resource, Trouble, field::Field, pod_security::PodSecurity, validating, variables::Template,
};

pub(in crate::policy) struct Rule {
    pub name: String,
    /// Whether a generate or mutate-existing rule also runs for the triggers that are older than its policy.
    pub for_existing: bool,
    include: Block,
    exclude: Option<Block>,
    pub(super) guard: Guard,
    pub(super) actions: Actions,
    /// Whether an update may keep a violation that the object already had.
    pub(super) allows_existing_violations: bool,
    pub(super) properties: Vec<(String, Template)>,
    pub(super) work: Work,
}

pub(super) enum Work {
    Validate(Validation),
    Cel(validating::Rule),
    PodSecurity(PodSecurity),
    Assert(Assertion),
    Images(ImageChecks),
    Manifests,
    Mutate(Mutation),
    MutateExisting(Mutation, Vec<Target>),
    Generate(Generation),
}

impl Rule {
    pub(super) fn compile(rule: &Field<'_>, spec: &Field<'_>) -> Result<Self, Malformed> {
        let name = rule.at("name").required()?;
        let validate = rule.at("validate").map()?;
        let work = Work::compile(name, rule)?;
        let (section, key) = match work {
            Work::Generate(_) => ("generate", "generateExisting"),
            _ => ("mutate", "mutateExistingOnPolicyUpdate"),
        };
        let properties = rule.at("reportProperties").labels()?.into_iter();
        Ok(Self {
            name: name.to_owned(),
            for_existing: rule.at(section).at(key).flag()?.or(spec.at(key).flag()?).unwrap_or_default(),
            include: Block::compile(rule.get("match").ok_or_else(|| rule.at("match").fault("a value is required"))?)?,
            exclude: rule.get("exclude").map(Block::compile).transpose()?,
            guard: Guard::compile(rule)?,
            actions: Actions::compile(&validate, spec)?,
            allows_existing_violations: validate.at("allowExistingViolations").flag()?.unwrap_or(true),
            properties: properties.map(|(key, value)| (key, Template::parse(&value))).collect(),
            work,
        })
    }

    pub(in crate::policy) fn phase(&self) -> Phase {
        match self.work {
            Work::Mutate(_) => Phase::Mutate,
            Work::MutateExisting(..) => Phase::MutateExisting,
            Work::Generate(_) => Phase::Generate,
            _ => Phase::Validate,
        }
    }

    pub(in crate::policy) fn may_match(&self, resource: &Resource, subresource: &str) -> bool {
        self.include.may_match(resource, subresource)
    }

    pub(super) fn matches(&self, facts: &Facts<'_>, object: &Value) -> Result<bool, Trouble> {
        let excluded = |block: &Block| block.matches(facts, object, WithoutUser::Mismatch);
        Ok(self.include.matches(facts, object, WithoutUser::Ignore)?
            && !self.exclude.as_ref().map_or(Ok(false), excluded)?)
    }
}

impl Work {
    fn compile(name: &str, rule: &Field<'_>) -> Result<Self, Malformed> {
        let section =
            |key: &str| rule.get(key).filter(|field| field.value.as_object().is_none_or(|map| !map.is_empty()));
        if let Some(mutate) = section("mutate") {
            let (mutation, targets) = (Mutation::compile(&mutate)?, mutate.at("targets").each(Target::compile)?);
            return Ok(if targets.is_empty() {
                Self::Mutate(mutation)
            } else {
                Self::MutateExisting(mutation, targets)
            });
        }
        if let Some(generate) = section("generate") {
            return Generation::compile(&generate.map()?).map(Self::Generate);
        }
        if section("verifyImages").is_some() {
            return ImageChecks::compile(rule).map(Self::Images);
        }
        let validate =
            section("validate").ok_or_else(|| rule.fault("expected validate, mutate, generate or verifyImages"))?;
        if let Some(tree) = validate.get("assert") {
            Assertion::parse(tree.value).map(Self::Assert).map_err(|fault| tree.place(fault))
        } else if validate.get("manifests").is_some() {
            Ok(Self::Manifests)
        } else if let Some(standard) = validate.get("podSecurity") {
            PodSecurity::compile(name, standard.value).map(Self::PodSecurity).map_err(|fault| standard.place(fault))
        } else if validate.get("cel").is_some() {
            validating::Rule::compile(rule.value).map(Self::Cel).map_err(|fault| rule.place(fault))
        } else {
            Validation::compile(name, &validate).map(Self::Validate)
        }
    }
}
