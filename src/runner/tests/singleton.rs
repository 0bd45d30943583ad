use super::*;

#[tokio::test(start_paused = true)]
async fn callers_share_one_execution_until_the_last_leaves() {
    let probe = Probe::default();
    let singleton = Arc::new(SingletonRunner::new(probe.child(SECOND)));
    let (first, second) = (start(singleton.clone()).await, start(singleton).await);
    first.stop().await.unwrap();
    sleep(SECOND * 5).await;
    assert!(probe.is_alive());
    second.stop().await.unwrap();
    assert!(!probe.is_alive());
    assert_eq!(probe.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn with_stop_on_any_one_leaving_stops_the_others() {
    let probe = Probe::default();
    let singleton = Arc::new(SingletonRunner::new(probe.child(SECOND)).stop_on_any());
    let (first, second) = (start(singleton.clone()).await, start(singleton).await);
    second.stop().await.unwrap();
    assert_eq!(first.result().await.unwrap_err().to_string(), "run stopped by another run call");
    assert!(!probe.is_alive());
}

#[tokio::test(start_paused = true)]
async fn every_caller_gets_the_error_of_the_execution() {
    for singleton in
        [SingletonRunner::new(fails_after(SECOND)), SingletonRunner::new(fails_after(SECOND)).stop_on_any()]
    {
        let singleton = Arc::new(singleton);
        for run in [start(singleton.clone()).await, start(singleton).await] {
            assert_eq!(run.result().await.unwrap_err().to_string(), "broken");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_arrives_while_the_execution_is_ending_gets_a_new_one_after_it() {
    let probe = Probe::default();
    let singleton = Arc::new(SingletonRunner::new(probe.child(SECOND)));
    let first = start(singleton.clone()).await;
    first.token.cancel();
    settle().await;
    let second = start(singleton).await;
    assert_eq!(probe.runs(), 1);
    first.result().await.unwrap();
    settle().await;
    assert_eq!(probe.runs(), 2);
    second.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_execution_survives_a_dropped_caller_but_not_all_of_them() {
    let probe = Probe::default();
    let singleton = Arc::new(SingletonRunner::new(probe.stubborn()));
    let (first, second) = (start(singleton.clone()).await, start(singleton.clone()).await);
    first.task.abort();
    settle().await;
    assert!(probe.is_alive());
    second.task.abort();
    settle().await;
    assert!(!probe.is_alive());
}
