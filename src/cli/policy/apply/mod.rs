//! `policy apply`: puts objects to policies, a batch at a time on every core.

mod args;
mod exceptions;
mod report;
mod summary;
mod text;
mod written;

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

pub(super) use args::Args;
use color_eyre::eyre::{Result, bail};
use rayon::prelude::*;
use serde_json::Value;

use self::{report::Report, summary::Summary, written::Written};
use super::{
    files,
    live::Live,
    offline::Offline,
    setup::{Policies, Setup},
    table::{self, Row},
    values::{ContextFile, UserFile, Values},
};
use crate::policy::{Action, Finding, Lookup, Phase, Resource, Verdict, json};

/// How many objects are in memory at once.
const BATCH: usize = 256;

enum View {
    Report(Report),
    Exceptions,
    Table,
    Text,
}

/// What one object adds to the output.
#[derive(Default)]
struct Rendered {
    summary: Summary,
    text: Vec<u8>,
    rows: Vec<Row>,
    written: Vec<written::Piece>,
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    if !args.cluster && args.resource.is_empty() && args.json.is_empty() {
        bail!("name some objects with --resource or --json, or use --cluster");
    }
    let mut policies = Policies::load(&args.policies)?;
    match args.exceptions_with_resources {
        true if args.cluster || args.resource.iter().any(|path| path.as_os_str() == "-") => {
            bail!("--exceptions-with-resources needs the objects in files")
        }
        true => policies.load_exceptions(&args.resource, true)?,
        false => policies.load_exceptions(&args.exception, false)?,
    }
    let values: Values = args.values_file.as_deref().map(files::parse).transpose()?.unwrap_or_default();
    let user = args.userinfo.as_deref().map(files::parse::<UserFile>).transpose()?.map(Into::into);
    let payloads = args.json.iter().map(|file| files::parse(file)).collect::<Result<Vec<Value>>>()?;
    let (live, offline, resource_files);
    let (lookup, objects): (&dyn Lookup, Box<dyn Iterator<Item = Result<Value>>>) = if args.cluster {
        live = Live::connect(args.kubeconfig.as_deref(), args.context.clone(), args.allow_secrets)?;
        (&live, Box::new(cluster_objects(args, &policies, &live)))
    } else {
        let context: ContextFile = args.context_file.as_deref().map(files::parse).transpose()?.unwrap_or_default();
        let (existing, parameters) =
            (files::all_objects(&args.target_resource)?, files::all_objects(&args.parameter_resource)?);
        offline = Offline::new(context.spec.resources, existing, values.namespaces(), parameters);
        resource_files = files::expand(&args.resource)?;
        (&offline, Box::new(files::objects(&resource_files)))
    };
    let setup = Setup::new(&policies.set, lookup, &values, values.supplied(&args.set, !args.cluster), user);
    let view = match args {
        Args { policy_report: true, .. } => View::Report(Report::new(args.output_format)),
        Args { generate_exceptions: true, .. } => View::Exceptions,
        Args { table: true, .. } => View::Table,
        _ => View::Text,
    };
    let job = Job { args, policies: &policies, setup, view, written: Written::new(args, &policies.set)? };
    job.run(objects, &payloads, &mut BufWriter::with_capacity(1 << 16, io::stdout().lock()))
}

fn cluster_objects<'a>(args: &'a Args, policies: &'a Policies, live: &'a Live) -> impl Iterator<Item = Result<Value>> {
    let wanted = |resource: &Resource| {
        let in_scope = if args.cluster_wide_resources {
            !resource.namespaced
        } else {
            resource.namespaced || args.namespace.is_empty()
        };
        in_scope
            && policies
                .set
                .policies()
                .iter()
                .any(|policy| Phase::ALL.iter().any(|&phase| policy.may_match(resource, phase)))
    };
    let is_named = |object: &Value| args.resource.iter().any(|name| name.as_os_str() == json::metadata(object, "name"));
    live.objects(wanted, &args.namespace)
        .filter(move |object| args.resource.is_empty() || object.as_ref().map_or(true, is_named))
}

struct Job<'a> {
    args: &'a Args,
    policies: &'a Policies,
    setup: Setup<'a>,
    view: View,
    written: Written<'a>,
}

impl Job<'_> {
    fn run(
        &self,
        mut objects: impl Iterator<Item = Result<Value>>,
        payloads: &[Value],
        out: &mut impl Write,
    ) -> Result<ExitCode> {
        let mut unreadable = self.policies.rejected.len();
        for rejected in &self.policies.rejected {
            eprintln!("error: {}", table::printable(&rejected.cause));
        }
        // A report goes out as it is made, unless mutated objects are printed, which come first.
        let streaming = matches!(self.view, View::Report(_)) && !self.written.is_printed();
        let (mut all, mut count) = (Rendered::default(), 0);
        let mut printed = String::new();
        let mut add = |batch: Vec<Rendered>| -> Result<()> {
            for one in batch {
                if let View::Report(report) = &self.view
                    && !one.text.is_empty()
                {
                    all.text.extend(report.before_results(all.summary.total() == 0).as_bytes());
                }
                all.summary += one.summary;
                all.text.extend(one.text);
                all.rows.extend(one.rows);
                self.written.deliver(one.written, &mut printed)?;
                count += 1;
                if streaming {
                    out.write_all(&all.text)?;
                    all.text.clear();
                }
            }
            Ok(())
        };
        loop {
            let mut complain = |error| {
                eprintln!("error: {}", table::printable(&format!("{error:#}")));
                unreadable += 1;
            };
            let batch: Vec<Value> =
                objects.by_ref().filter_map(|read| read.map_err(&mut complain).ok()).take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            let render = |object: Value| self.render(&object, self.setup.review(&object, self.args.detailed_results));
            add(batch.into_par_iter().map(render).collect())?;
        }
        add(payloads.iter().map(|payload| self.render(&Value::Null, self.setup.review_payload(payload))).collect())?;
        self.finish(&mut all, count, &printed, unreadable, out)?;
        out.flush()?;
        Ok(all.summary.exit_code(self.args))
    }

    fn render(&self, object: &Value, mut findings: Vec<Finding<'_>>) -> Rendered {
        let mut rendered = Rendered { written: self.written.pieces(object, &findings), ..Rendered::default() };
        for Finding { result, .. } in &mut findings {
            if self.args.audit_warn && result.action == Action::Audit && result.outcome.verdict == Verdict::Fail {
                result.outcome.verdict = Verdict::Warn;
            }
            rendered.summary.count(result.outcome.verdict);
        }
        match &self.view {
            View::Report(report) => rendered.text = report.results(object, &findings),
            View::Exceptions => rendered.text = exceptions::render(self.args, object, &findings).into_bytes(),
            View::Table => rendered.rows = findings.iter().map(|finding| text::row(object, finding)).collect(),
            View::Text => rendered.text = text::render(object, &findings).into_bytes(),
        }
        rendered
    }

    fn finish(
        &self,
        all: &mut Rendered,
        count: usize,
        printed: &str,
        unreadable: usize,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let quiet = self.args.stdin;
        if !quiet && matches!(self.view, View::Table | View::Text) {
            let rules: usize = self.policies.set.policies().iter().map(|policy| policy.rules().len()).sum();
            let exceptions = match self.policies.exceptions {
                0 => String::new(),
                count => format!(" with {count} exception(s)"),
            };
            writeln!(out, "\nApplying {rules} policy rule(s) to {count} resource(s){exceptions}...")?;
        }
        out.write_all(printed.as_bytes())?;
        let results = all.summary;
        all.summary.error += unreadable;
        match &self.view {
            View::Report(report) => {
                out.write_all(&all.text).and_then(|()| out.write_all(report.end(results).as_bytes()))
            }
            View::Exceptions => out.write_all(&all.text),
            View::Table => table::print(out, &all.rows, self.args.detailed_results),
            View::Text if quiet => io::stderr().write_all(&all.text),
            View::Text => out.write_all(&all.text).and_then(|()| writeln!(out, "\n{}", all.summary)),
        }
    }
}
