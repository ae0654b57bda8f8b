//! A tenant's buckets, in simulated time.

use std::time::{Duration, Instant};

use antiphon_agent::QuotaConfig;
use antiphon_gateway::{GatewayStage, Quota};
use antiphon_providers::{LlmEvent, Usage};

use crate::desk::{Desk, talk};

fn quota(requests_per_minute: Option<u32>, tokens_per_minute: Option<u32>) -> (Quota, impl Fn(f64) -> Instant) {
    let start = Instant::now();
    let quota = Quota::new(QuotaConfig { requests_per_minute, tokens_per_minute }, start).unwrap();
    (quota, move |seconds| start + Duration::from_secs_f64(seconds))
}

#[test]
fn a_minutes_requests_may_come_at_once_and_no_more_are_saved_up() {
    let (quota, at) = quota(Some(6), None);
    let admitted = |seconds| (0..20).filter(|_| quota.admit(at(seconds)).is_ok()).count();
    assert_eq!(admitted(0.0), 6);
    assert_eq!(quota.admit(at(4.0)).unwrap_err().as_secs_f64().round(), 6.0);
    assert_eq!([admitted(21.0), admitted(5.0), admitted(3_600.0)], [2, 0, 6]);
}

#[test]
fn a_debt_of_tokens_is_paid_off_first() {
    let (quota, at) = quota(None, Some(600));
    quota.charge(900, at(0.0));
    assert_eq!(quota.admit(at(0.0)).unwrap_err().as_secs(), 30);
    assert!(quota.admit(at(29.0)).is_err() && quota.admit(at(31.0)).is_ok());
}

#[tokio::test]
async fn a_request_is_charged_what_the_model_says_it_used() {
    let desk = Desk::new("gateway.quota.tokens_per_minute = 1000");
    for _ in 0..3 {
        assert_eq!(desk.ask(None, talk(&["Hello."])).await.text(), "Fine.");
    }
    let usage = Some(Usage { input_tokens: 50_000, ..Usage::default() });
    desk.model.replies.lock().push_back(vec![LlmEvent::Finished { reason: "stop".into(), usage }]);
    desk.ask(None, talk(&["Hello."])).await;
    let refused = desk.ask(None, talk(&["Hello."])).await;
    assert!(refused.stamps.withheld() && refused.note(GatewayStage::Admission) == Some("refused"));
    assert_eq!(desk.model.asked.lock().len(), 4);
}
