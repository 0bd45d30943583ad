use tokio::time::Instant;

use super::*;

#[tokio::test(start_paused = true)]
async fn it_outlives_children_that_end_well_and_succeeds_when_cancelled() {
    let run = start(MultiRunner::new().with("brief", from_fn(|_| async { Ok(()) }))).await;
    sleep(SECOND * 3600).await;
    assert!(!run.task.is_finished());
    run.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn by_default_an_error_stops_the_rest_and_is_returned_after_they_end() {
    let probe = Probe::default();
    let run = start(MultiRunner::new().with("slow", probe.child(SECOND * 5)).with("bad", fails_after(SECOND))).await;
    let outer = run.token.clone();
    assert!(run.result().await.unwrap_err().is::<Broken>());
    assert!(!probe.is_alive());
    assert!(!outer.is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn the_handler_chooses_which_errors_are_fatal() {
    let probe = Probe::default();
    let runner = MultiRunner::new()
        .with_error_handler(|name, error| name == "vital" && error.is::<Broken>())
        .with("good", probe.obedient())
        .with("optional", fails_after(SECOND))
        .with("vital", fails_after(SECOND * 10));
    let run = start(runner).await;
    sleep(SECOND * 5).await;
    assert!(probe.is_alive());
    assert!(run.result().await.unwrap_err().is::<Broken>());
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_an_error_like_any_other() {
    let error = start(MultiRunner::new().with("bad", panics())).await.result().await.unwrap_err();
    assert_eq!(error.to_string(), "panicked: caught: true");
    assert!(!panic_is_caught());
}

#[tokio::test(start_paused = true)]
async fn a_child_that_outlasts_the_exit_wait_is_aborted_and_named_with_the_first_cause() {
    let (probe, began) = (Probe::default(), Instant::now());
    let runner =
        MultiRunner::new().with_exit_wait(SECOND * 10).with("deaf", probe.stubborn()).with("bad", fails_after(SECOND));
    let (names, cause) = timed_out(start(runner).await.result().await);
    assert_eq!(began.elapsed(), SECOND * 11);
    assert_eq!(names, ["deaf"]);
    assert!(cause.unwrap().is::<Broken>());
    assert!(!probe.is_alive());
}

#[tokio::test(start_paused = true)]
async fn without_an_exit_wait_it_waits_as_long_as_it_takes() {
    let (probe, began) = (Probe::default(), Instant::now());
    start(MultiRunner::new().with("deaf", probe.stubborn())).await.stop().await.unwrap();
    assert!(began.elapsed() >= SECOND * 86_400);
}

#[tokio::test(start_paused = true)]
async fn an_error_after_outside_cancellation_is_still_success() {
    start(MultiRunner::new().with("bad", fails_after(SECOND))).await.stop().await.unwrap();
}
