//! `--policy-report`: one ClusterReport, written piece by piece with its summary last.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::{Value, json, value::RawValue};

use super::{args::Format, summary::Summary, text};
use crate::{
    cli::policy::table::printable,
    manifest,
    policy::{Finding, Verdict, json},
};

pub(super) struct Report {
    format: Format,
    timestamp: Box<RawValue>,
}

#[derive(Serialize)]
struct Entry<'a> {
    source: &'static str,
    policy: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    rule: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    category: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    severity: &'a str,
    timestamp: &'a RawValue,
    result: &'static str,
    scored: bool,
    resources: &'a RawValue,
    #[serde(skip_serializing_if = "str::is_empty")]
    message: Cow<'a, str>,
    #[serde(serialize_with = "properties")]
    properties: &'a Finding<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reference<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    uid: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    api_version: &'a str,
}

fn properties<S: Serializer>(finding: &&Finding<'_>, to: S) -> Result<S::Ok, S::Error> {
    let outcome = &finding.result.outcome;
    let process = if finding.policy.background { "background scan" } else { "admission review" };
    let details = (!outcome.explanations.is_empty()).then(|| text::explanations(outcome).join("\n"));
    let own = outcome.properties.iter().map(|(key, value)| (&**key, value.as_str()));
    to.collect_map(
        own.chain([("process", process)])
            .chain(details.as_deref().map(|details| ("details", details)))
            .chain((outcome.verdict == Verdict::NotEvaluated).then_some(("evaluated", "false"))),
    )
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

impl Report {
    pub(super) fn new(format: Format) -> Self {
        Self { format, timestamp: raw(&json!({"seconds": jiff::Timestamp::now().as_second(), "nanos": 0})) }
    }

    /// What stands before an object's results.
    pub(super) fn before_results(&self, first: bool) -> &'static str {
        match (self.format, first) {
            (Format::Json, true) => {
                r#"{"kind":"ClusterReport","apiVersion":"openreports.io/v1alpha1","metadata":{"name":"merged"},"source":"","results":["#
            }
            (Format::Json, false) => ",",
            (Format::Yaml, true) => {
                "apiVersion: openreports.io/v1alpha1\nkind: ClusterReport\nmetadata:\n  name: merged\nresults:\n"
            }
            (Format::Yaml, false) => "",
        }
    }

    pub(super) fn end(&self, summary: Summary) -> String {
        let empty = summary.total() == 0;
        let start = if empty { self.before_results(true) } else { "" };
        match self.format {
            Format::Json => format!("{start}],\"summary\":{}}}\n", raw(&summary)),
            Format::Yaml => format!(
                "{}{}",
                start.replace("results:", "results: []"),
                manifest::to_yaml(&json!({"source": "", "summary": summary}))
            ),
        }
    }

    pub(super) fn results(&self, object: &Value, findings: &[Finding<'_>]) -> Vec<u8> {
        if findings.is_empty() {
            return Vec::new();
        }
        let resources = raw(&[Reference {
            kind: object["kind"].as_str().unwrap_or_default(),
            namespace: json::metadata(object, "namespace"),
            name: json::metadata(object, "name"),
            uid: json::metadata(object, "uid"),
            api_version: object["apiVersion"].as_str().unwrap_or_default(),
        }]);
        let entries = findings.iter().map(|finding| self.entry(finding, &resources));
        if self.format == Format::Yaml {
            return manifest::to_yaml(&entries.map(|entry| json!(entry)).collect()).into_bytes();
        }
        let mut text = Vec::with_capacity(findings.len() * 512);
        for entry in entries {
            // Writing these types to memory cannot fail.
            serde_json::to_writer(&mut text, &entry).ok();
            text.push(b',');
        }
        text.pop();
        // JSON leaves DEL and the control characters above it as they are.
        match memchr::memchr2(0x7f, 0xc2, &text) {
            Some(_) => printable(&String::from_utf8_lossy(&text)).into_owned().into_bytes(),
            None => text,
        }
    }

    fn entry<'a>(&'a self, finding: &'a Finding<'a>, resources: &'a RawValue) -> Entry<'a> {
        let Finding { policy, result, .. } = finding;
        Entry {
            source: policy.source(),
            policy: &policy.qualified_name,
            rule: result.rule,
            category: &policy.category,
            severity: policy.severity,
            timestamp: &self.timestamp,
            result: match result.outcome.verdict {
                Verdict::NotEvaluated => Verdict::Error.as_str(),
                verdict => verdict.as_str(),
            },
            scored: policy.scored,
            resources,
            message: text::message(&result.outcome),
            properties: finding,
        }
    }
}
