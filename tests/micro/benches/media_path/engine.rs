//! The turn engine.

use std::time::Duration;

use antiphon_core::{Budget, Event, Mark, Moment};
use antiphon_micro::Call;
use criterion::{BatchSize, Criterion};

const SPEECH: Duration = Duration::from_secs(2);

fn answered() -> Call {
    Call::answered(Budget::default(), "Could you tell me what time you open tomorrow?")
}

/// From the caller's first sound to the reply's first packet.
fn take_turn(mut call: Call) -> Call {
    call.tell(Event::SpeechBegan(Mark { at: call.now, position: Duration::ZERO }));
    call.now = Moment(SPEECH) + Budget::default().pause;
    call.tell(Event::SpeechPaused(Mark { at: Moment(SPEECH), position: SPEECH }));
    assert!(call.replies_by(Moment(2 * SPEECH)));
    call.send_packet();
    call
}

pub fn turns(criterion: &mut Criterion) {
    criterion.bench_function("engine/turn", |timer| timer.iter_batched(answered, take_turn, BatchSize::SmallInput));
    criterion.bench_function("engine/100 packets", |timer| {
        let play = |call: &mut Call| (0..100).for_each(|_| call.send_packet());
        timer.iter_batched_ref(|| take_turn(answered()), play, BatchSize::SmallInput);
    });
}
