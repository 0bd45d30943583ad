//! Serving and scraping metrics, and what the views make of them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use serde_json::json;

use crate::admission::recorder::Recorder;
use crate::admission::{configuration, webhook};
use crate::support::{Home, Terminal, TestCluster, keys, shared, until};

fn console(kubeconfig: &Path, view: &str, runnables: &[&str]) -> Terminal {
    let args = Vec::from_iter(["--view", view].into_iter().chain(runnables.iter().flat_map(|name| ["--run", name])));
    Home::new().launch(&args).kubeconfig(kubeconfig).size(220, 60).terminal()
}

/// The address that `metrics:0` has taken, from the Runners view.
fn served_at(terminal: &Terminal) -> String {
    let screen = terminal.wait_until("it listens", |screen| screen.contains("http://") && screen.contains("/metrics"));
    screen.split("http://").nth(1).and_then(|rest| rest.split('/').next()).expect("an address").to_owned()
}

fn ask(address: &str, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).expect("it listens"), String::new());
    write!(stream, "{request} HTTP/1.1\r\nhost: test\r\n\r\n").expect("the request is sent");
    stream.read_to_string(&mut answer).expect("an answer");
    answer
}

/// Starts a server with one answer, and returns the name of the runnable that scrapes it.
fn serve(answer: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let name = format!("scrape:http://{}/", listener.local_addr().expect("an address"));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = stream.write_all(answer.as_bytes());
        }
    });
    name
}

fn words_after(screen: &str, start: &str) -> Vec<String> {
    let rest = screen.split(start).nth(1).and_then(|rest| rest.lines().next()).unwrap_or_default();
    rest.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn one_console_serves_on_loopback_what_another_scrapes_and_charts() {
    let server = console(shared().kubeconfig(), "runners", &["metrics:0"]);
    let address = served_at(&server);
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let metrics = ask(&address, "GET /metrics");
    for name in ["reconciles_total", "errors_total", "restarts_total", "queue_depth", "reconcile_seconds_count"] {
        assert!(metrics.contains(&format!("kubeapps_runnable_{name}{{runnable=\"webhook-audit\"}}")), "{metrics}");
    }
    let statuses = ["GET /healthz", "GET /readyz", "GET /", "POST /metrics"]
        .map(|request| ask(&address, request)[9..12].to_owned());
    assert_eq!(statuses, ["200", "200", "404", "405"]);

    let scraper = console(shared().kubeconfig(), "metrics", &[&format!("scrape:http://{address}/metrics")]);
    scraper.wait_for("every 5 s");
    scraper.send(format!("/work_total metrics:0{}", keys::ENTER));
    scraper.wait_until("one scrape in five seconds shows", |screen| {
        screen.contains("/s ") && screen.contains('█') && !screen.contains("watch:")
    });
    scraper.send(keys::ENTER);
    assert!(scraper.wait_for("5 min ago").contains("Units of work done."));

    server.send(format!("ametrics:{address}{}", keys::ENTER));
    server.wait_for("cannot listen");
    assert!(ask(&address, "GET /readyz").ends_with(&format!("metrics:{address} failed\n")));
    drop(server);
    scraper.wait_for("stale: ");
}

#[test]
fn odd_labels_are_read_and_what_is_no_metric_is_said_to_be_none() {
    let ok = |body: &str| format!("HTTP/1.0 200 OK\r\n\r\n{body}");
    let odd = serve(ok("odd{path=\"/a,b=}\\\"\u{1b}[2J\"} 41\njob:odd 7\n"));
    let alike = serve(ok("calls{app=\"a\",verb=\"GET\"} 1\ncalls{app=\"a\",verb=\"PUT\"} 1\n"));
    let page = serve(ok("<html>\n"));
    let elsewhere = serve("HTTP/1.0 302 Found\r\nlocation: /other\r\n\r\n".into());
    let huge = serve(ok(&"#\n".repeat(17 << 20)));
    let terminal = console(shared().kubeconfig(), "metrics", &[&odd, &alike, &page, &elsewhere, &huge]);
    for said in
        ["holds no metrics, and starts with <html>", "the answer is 302 Found", "larger than 32 MiB", "job:odd 7"]
    {
        terminal.wait_for(said);
    }
    terminal.send("/odd");
    assert_eq!(words_after(&terminal.wait_for(r#"path=/a,b=}"\x1b[2J"#), "[2J")[0], "41");
    terminal.send("\x7f\x7f\x7fcalls");
    terminal.wait_for("verb=PUT app=a");
}

#[test]
fn the_webhooks_view_counts_the_api_servers_real_calls_and_rejections() {
    let (cluster, recorder) = (TestCluster::bare(), Recorder::start());
    let only = |label: &str| json!({"objectSelector": {"matchLabels": {label: "yes"}}});
    let mut absent = webhook("absent", json!({"url": "https://127.0.0.1:1/"}), "configmaps", only("sent"));
    absent["failurePolicy"] = "Ignore".into();
    let [allow, deny, idle] = [("allow", "sent"), ("deny", "bad"), ("idle", "never")];
    let [allow, deny, idle] =
        [allow, deny, idle].map(|(name, label)| recorder.webhook(name, "configmaps", only(label)));
    recorder.register(
        &cluster,
        &[configuration("Mutating", "m", &[allow, absent]), configuration("Validating", "v", &[deny, idle])],
    );
    for bad in ["no", "yes", "yes"] {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a", "labels": {"sent": "yes", "bad": bad}}});
        assert_eq!(cluster.try_kubectl(&["create", "-f", "-"], &map.to_string()).status.success(), bad == "no");
    }

    let terminal = console(cluster.kubeconfig(), "webhooks", &[]);
    terminal.wait_for("idle.test.example");
    terminal.send("m");
    let screen = terminal.wait_for("since the API server started");
    let counts =
        ["allow", "deny", "idle"].map(|name| words_after(&screen, &format!("{name}.test.example"))[1..3].join(" "));
    assert_eq!(counts, ["3 0", "2 2", "0 0"], "{screen}");
    assert!(words_after(&screen, "deny.test.example")[3].ends_with("ms"), "{screen}");
    terminal.send(keys::ENTER);
    terminal.wait_for("3 calls since the API server started: 0 denied, 0 failed closed, 3 failed open");

    let user = cluster.user("guest");
    let guest = console(user.kubeconfig(), "webhooks", &["scrape:apiserver"]);
    until("the refusal shows", || guest.text().contains("Calls  forbidden"));
}
