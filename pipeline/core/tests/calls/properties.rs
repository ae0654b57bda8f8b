//! What must hold for every order of events. Each seed is one call with a random caller and random providers.

use std::collections::{HashMap, HashSet};

use antiphon_core::*;
use fastrand::Rng;

use crate::random::{random_caller, random_setup};
use crate::simulated::*;

fn for_every_call(check: impl Fn(&Call, &[String], u64)) {
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let (mut call, tags) = random_caller(random_setup(rng), rng);
        check(call.run(), &tags, seed);
    }
}

#[test]
fn no_uncommitted_audio_is_played() {
    let clips_seen = std::cell::Cell::new(0);
    for_every_call(|call, _, seed| {
        let (mut asked, mut committed, mut dropped, mut clips) =
            (HashMap::new(), HashSet::new(), HashSet::new(), HashMap::new());
        for (time, cause, action) in &call.actions {
            match action {
                Action::Ask { attempt, .. } => _ = asked.entry(attempt.0).or_insert(*cause),
                Action::Commit(attempt) => _ = committed.insert(attempt.0),
                Action::Drop(attempt) => _ = dropped.insert(attempt.0),
                Action::Play(clip, sound) => {
                    let attempt = sound.samples[0] as u32;
                    assert!(committed.contains(&attempt) && !dropped.contains(&attempt), "seed {seed} at {time}");
                    if let Some(owner) = clips.insert(*clip, attempt) {
                        assert_eq!(owner, attempt, "seed {seed}: two attempts in one clip");
                        continue;
                    }
                    clips_seen.set(clips_seen.get() + 1);
                    // Judged from the events alone: the caller has added nothing since the request, and has been quiet long enough.
                    let is_input =
                        |event: &Event| matches!(event, Event::SpeechBegan(_) | Event::Key(_) | Event::Typed(_));
                    assert!(
                        !call.events[asked[&attempt] + 1..=*cause].iter().any(|(_, event)| is_input(event)),
                        "seed {seed} at {time}"
                    );
                    let last = call.events[..=*cause].iter().rev().map(|(_, event)| event);
                    match last.clone().find(|event| is_input(event) || matches!(event, Event::SpeechPaused(_))) {
                        Some(Event::SpeechPaused(mark)) => {
                            assert!(Moment(ms(*time)) - mark.at >= ms(280), "seed {seed} at {time}")
                        }
                        Some(Event::Key(_) | Event::Typed(_)) => {}
                        other => panic!("seed {seed}: played at {time} after {other:?}"),
                    }
                }
                _ => {}
            }
        }
    });
    assert!(clips_seen.get() > 600, "the calls hardly played anything");
}

#[test]
fn each_turn_gets_at_most_one_reply() {
    for_every_call(|call, tags, seed| {
        let reports = call.reports();
        assert_eq!(reports.iter().map(|report| report.id).collect::<HashSet<_>>().len(), reports.len(), "seed {seed}");
        for tag in tags {
            let turns = reports.iter().filter(|report| report.caller_text.split(' ').any(|word| word == tag)).count();
            assert!(turns <= 1, "seed {seed}: {tag} is in {turns} turns");
        }
        let played: HashSet<_> = call
            .all(|action| if let Action::Play(_, sound) = action { Some(sound.samples[0] as u32) } else { None })
            .into_iter()
            .collect();
        let timings = || reports.iter().filter_map(|report| report.timing.as_ref());
        let winners = timings().filter_map(|timing| Some(timing.winner.as_ref()?.id.0));
        let false_starts =
            timings().flat_map(|timing| &timing.lost).filter(|lost| lost.loss == Loss::Joined).map(|lost| lost.id.0);
        assert_eq!(winners.chain(false_starts).collect::<HashSet<_>>(), played, "seed {seed}");
    });
}

#[test]
fn no_turn_ends_in_silence_and_nothing_is_left_open() {
    for_every_call(|call, tags, seed| {
        let reports = call.reports();
        for report in reports.iter().filter(|report| !report.interrupted) {
            assert!(!report.agent_text.is_empty() && report.playout.is_some(), "seed {seed}: {report:?}");
        }
        let gave_up =
            !call.all(|action| matches!(action, Action::HangUp(HangUpCause::Failures)).then_some(())).is_empty();
        if !gave_up && call.setup.stt.iter().all(|stt| stt.delay < 2_900) {
            for tag in tags {
                let turn = reports.iter().find(|report| report.caller_text.split(' ').any(|word| word == tag));
                assert!(
                    turn.is_some_and(|turn| turn.timing.as_ref().unwrap().first_sound.is_some()),
                    "seed {seed}: {tag} got no sound"
                );
            }
        }
        let notices = call.all(|action| if let Action::Notify(notice) = action { Some(notice) } else { None });
        let count = |pick: fn(&Notice) -> bool| notices.iter().filter(|notice| pick(notice)).count();
        let closed = count(|notice| matches!(notice, Notice::Finished(_) | Notice::Discarded(_)));
        assert_eq!(count(|notice| matches!(notice, Notice::Opened(_))), closed, "seed {seed}");
        let asked: HashSet<_> = call
            .all(|action| if let Action::Ask { attempt, .. } = action { Some(attempt) } else { None })
            .into_iter()
            .collect();
        let dropped: HashSet<_> = call
            .all(|action| if let Action::Drop(attempt) = action { Some(attempt) } else { None })
            .into_iter()
            .collect();
        assert_eq!((asked, call.line.paused), (dropped, false), "seed {seed}");
    });
}
