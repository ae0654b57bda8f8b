//! Random callers and random providers.

use antiphon_core::*;
use fastrand::Rng;

use crate::simulated::*;

fn provider(rng: &mut Rng) -> Provider {
    let when = if rng.bool() { StandbyWhen::Late } else { StandbyWhen::Failed };
    let delay = [rng.u64(0..20), rng.u64(20..200), rng.u64(100..700), rng.u64(700..5_000)]
        [[0, 1, 1, 1, 2, 2, 3][rng.usize(..7)]];
    let fails_after = (rng.u8(..8) == 0).then(|| rng.usize(..8));
    Provider { gap: rng.u64(0..120), fails_after, lane: Lane { when, embedded: rng.u8(..4) == 0 }, ..taking(delay) }
}

pub fn random_setup(rng: &mut Rng) -> Setup {
    let mut stage = || (0..rng.usize(1..=3)).map(|_| provider(rng)).collect();
    let (stt, llm, tts) = (stage(), stage(), stage());
    let acknowledgements = if rng.bool() { vec!["One moment."] } else { vec![] };
    let (greeting, idle_after) = (rng.bool().then_some("Hello, how can I help?"), rng.bool().then_some(10_000));
    Setup { stt, llm, tts, preparing: rng.u64(0..14), greeting, acknowledgements, idle_after, ..Setup::default() }
}

/// A call that has not been run. Each real utterance holds a word of its own, `tagN`, by which it is followed.
pub fn random_caller(setup: Setup, rng: &mut Rng) -> (Call, Vec<String>) {
    let mut call = Call::new(setup);
    let (mut time, mut tags) = (0, Vec::new());
    for n in 0..rng.usize(1..12) {
        let start = time + [rng.u64(70..300), rng.u64(250..700), rng.u64(500..6_000)][rng.usize(..3)];
        time = start + rng.u64(40..1_500);
        match rng.u8(..10) {
            0 => _ = call.says(start, time, ""),
            1 => _ = call.says(start, time, "Mm-hm."),
            2 => _ = call.at(start, Event::Key(rng.choice(['1', '#']).unwrap())),
            3 => _ = call.at(start, Event::MaySpeculate(rng.bool())),
            kind => {
                let words = format!("tag{n} {}", rng.choice(["please.", "please", "and", "417"]).unwrap());
                tags.push(format!("tag{n}"));
                if kind == 4 {
                    call.at(start, Event::Typed(words))
                } else {
                    call.says(start, time, &words)
                };
            }
        }
    }
    (call, tags)
}
