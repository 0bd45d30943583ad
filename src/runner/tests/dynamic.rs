use tokio::time::Instant;

use super::*;

fn state(runner: &DynamicRunner, name: &str) -> Option<State> {
    runner.status(name).map(|status| status.state)
}

#[tokio::test(start_paused = true)]
async fn a_child_waits_for_the_runner_and_a_later_one_starts_at_once() {
    let (runner, early, late) = (DynamicRunner::new(), Probe::default(), Probe::default());
    runner.add("early", early.obedient()).unwrap();
    assert_eq!(state(&runner, "early"), Some(State::Waiting));
    let run = start(runner.clone()).await;
    runner.add("also", late.obedient()).unwrap();
    let listed: Vec<_> = runner.statuses().into_iter().map(|s| format!("{} {}", s.name, s.state)).collect();
    assert_eq!(listed, ["also running", "early running"]);
    assert_eq!(runner.add("also", late.obedient()).unwrap_err().to_string(), "a runnable named also already exists");
    run.stop().await.unwrap();
    assert_eq!((early.runs(), late.runs()), (1, 1));
    assert_eq!(state(&runner, "early"), Some(State::Stopped));
}

#[tokio::test(start_paused = true)]
async fn stop_start_and_restart_never_overlap_two_runs() {
    let (runner, probe) = (DynamicRunner::new(), Probe::default());
    let run = start(runner.clone()).await;
    runner.add("a", probe.child(SECOND)).unwrap();
    runner.start("a");
    runner.stop("a");
    assert_eq!(state(&runner, "a"), Some(State::Stopping));
    runner.ended("a").await;
    assert_eq!((state(&runner, "a"), probe.runs()), (Some(State::Stopped), 1));
    runner.start("a");
    runner.restart("a");
    runner.restart("a");
    sleep(SECOND * 2).await;
    let status = runner.status("a").unwrap();
    assert_eq!((status.state, status.restarts, probe.runs()), (State::Running, 2, 3));
    assert!(!runner.stop("unknown"));
    run.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_name_added_straight_after_removal_starts_once_the_old_child_has_ended() {
    let (runner, old, new) = (DynamicRunner::new(), Probe::default(), Probe::default());
    let run = start(runner.clone()).await;
    runner.add("a", old.child(SECOND)).unwrap();
    runner.remove("a");
    assert!(!runner.contains("a") && !runner.start("a"));
    runner.add("a", new.obedient()).unwrap();
    settle().await;
    assert_eq!((old.is_alive(), new.runs()), (true, 0));
    sleep(SECOND).await;
    let status = runner.status("a").unwrap();
    assert_eq!((old.is_alive(), new.runs(), status.state, status.restarts), (false, 1, State::Running, 0));
    run.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_removed_child_that_ignores_cancellation_is_aborted_without_harm_to_the_runner() {
    let (runner, probe) = (DynamicRunner::new().with_exit_wait(SECOND * 10), Probe::default());
    let run = start(runner.clone()).await;
    runner.add("deaf", probe.stubborn()).unwrap();
    let began = Instant::now();
    runner.remove("deaf");
    assert_eq!(state(&runner, "deaf"), Some(State::Stopping));
    runner.ended("deaf").await;
    assert_eq!((began.elapsed(), probe.is_alive(), state(&runner, "deaf")), (SECOND * 10, false, None));
    run.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_error_is_fatal_by_default_and_is_joined_to_an_exit_timeout() {
    let (runner, probe) = (DynamicRunner::new().with_exit_wait(SECOND), Probe::default());
    runner.add("bad", fails_after(SECOND)).unwrap();
    runner.add("deaf", probe.stubborn()).unwrap();
    let (names, cause) = timed_out(start(runner.clone()).await.result().await);
    assert_eq!(names, ["deaf"]);
    assert!(cause.unwrap().is::<Broken>());
    assert_eq!([state(&runner, "bad"), state(&runner, "deaf")], [Some(State::Failed); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_tolerated_panic_fails_that_child_alone_and_the_handler_may_call_the_runner() {
    let (runner, probe) = (DynamicRunner::new(), Probe::default());
    let (handle, spare) = (runner.clone(), probe.obedient());
    let runner = runner.with_error_handler(move |name, _| handle.add(format!("{name}-spare"), spare.clone()).is_err());
    runner.add("bad", panics()).unwrap();
    let run = start(runner.clone()).await;
    let status = runner.status("bad").unwrap();
    assert_eq!((status.state, status.last_error.as_deref()), (State::Failed, Some("panicked: caught: true")));
    assert_eq!(state(&runner, "bad-spare"), Some(State::Running));
    run.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_error_of_a_child_that_was_asked_to_stop_is_shown_but_not_fatal() {
    let runner = DynamicRunner::new();
    runner.add("bad", fails_after(SECOND)).unwrap();
    let run = start(runner.clone()).await;
    runner.stop("bad");
    sleep(SECOND * 2).await;
    assert_eq!(state(&runner, "bad"), Some(State::Failed));
    run.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_second_concurrent_run_is_refused_and_a_later_one_resumes_what_was_not_stopped() {
    let (runner, kept, stopped) = (DynamicRunner::new(), Probe::default(), Probe::default());
    runner.add("kept", kept.obedient()).unwrap();
    runner.add("stopped", stopped.obedient()).unwrap();
    let run = start(runner.clone()).await;
    let refusal = start(runner.clone()).await.result().await.unwrap_err();
    assert!(matches!(refusal.downcast_ref(), Some(RunError::AlreadyRunning)));
    assert!(kept.is_alive());
    runner.stop("stopped");
    run.stop().await.unwrap();
    start(runner).await.stop().await.unwrap();
    assert_eq!((kept.runs(), stopped.runs()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn shutdown_waits_for_a_removal_whichever_comes_first_and_starts_nothing_new() {
    for removal_first in [true, false] {
        let (runner, old, new) = (DynamicRunner::new(), Probe::default(), Probe::default());
        runner.add("a", old.child(SECOND)).unwrap();
        let run = start(runner.clone()).await;
        if !removal_first {
            run.token.cancel();
        }
        runner.remove("a");
        runner.add("a", new.obedient()).unwrap();
        run.stop().await.unwrap();
        runner.ended("a").await;
        assert_eq!((old.is_alive(), new.runs()), (false, 0));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn removals_on_another_thread_race_with_shutdown_and_no_child_survives() {
    for round in 0..200 {
        let runner = DynamicRunner::new();
        let probes: Vec<_> = (0..8).map(|_| Probe::default()).collect();
        let (token, handle) = (CancellationToken::new(), runner.clone());
        let children: Vec<_> = probes.iter().map(Probe::obedient).collect();
        let stop = token.clone();
        let churn = std::thread::spawn(move || {
            for (step, (index, child)) in children.iter().enumerate().cycle().take(40).enumerate() {
                handle.remove(&index.to_string());
                handle.add(index.to_string(), child.clone()).unwrap();
                if step == round % 40 {
                    stop.cancel();
                }
            }
        });
        runner.run(Context::new(token)).await.unwrap();
        assert!(!probes.iter().any(Probe::is_alive));
        churn.join().unwrap();
        assert!(runner.statuses().iter().all(|status| status.last_error.is_none() && status.since.is_none()));
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_run_aborts_the_children() {
    let (runner, probe) = (DynamicRunner::new(), Probe::default());
    runner.add("deaf", probe.stubborn()).unwrap();
    start(runner.clone()).await.task.abort();
    settle().await;
    assert_eq!((probe.is_alive(), state(&runner, "deaf")), (false, Some(State::Stopped)));
}

#[tokio::test(start_paused = true)]
async fn thousands_of_additions_and_removals_leave_nothing_behind() {
    let runner = DynamicRunner::new().with_exit_wait(SECOND);
    let run = start(runner.clone()).await;
    let child: Arc<dyn Runnable> = Arc::new(from_fn(|context| async move {
        context.cancelled().await;
        Ok(())
    }));
    for cycle in 0..5000 {
        let name = format!("watch:{}", cycle % 1000 / 2);
        runner.add(&name, child.clone()).unwrap();
        if cycle % 3 == 0 {
            tokio::task::yield_now().await;
        }
        runner.remove(&name);
    }
    settle().await;
    assert!(runner.statuses().is_empty() && runner.collectors().is_empty());
    assert_eq!(Arc::strong_count(&child), 1);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 1, "only the runner's own task");
    run.stop().await.unwrap();
}
