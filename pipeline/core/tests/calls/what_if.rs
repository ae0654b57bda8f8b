//! What a replay says of another budget, against the same call really made under that budget.

use antiphon_core::*;
use antiphon_replay::{Decision, TurnComparison};
use fastrand::Rng;

use crate::random::{random_caller, random_setup};
use crate::replay::log_of;
use crate::simulated::*;

fn with_vad(vad: u64) -> Budget {
    Budget { vad: ms(vad), turn: ms(vad.max(480) + 20), ..Budget::default() }
}

fn what_if(call: &mut Call, budget: Budget) -> Vec<TurnComparison> {
    log_of(call.run()).what_if(budget)
}

fn told(turn: &TurnComparison) -> Vec<&str> {
    turn.differences.iter().map(|difference| difference.text.as_str()).collect()
}

fn decisions(turn: &TurnComparison) -> Vec<Decision> {
    turn.differences.iter().map(|difference| difference.decision).collect()
}

fn random_budget(rng: &mut Rng) -> Budget {
    let mut ceiling = |longest| ms(rng.u64(1..longest));
    let (stt, dispatch, ttft, tts) = (ceiling(300), ceiling(20), ceiling(400), ceiling(300));
    Budget {
        vad: ms(10 * rng.u64(10..90)),
        turn: ms(rng.u64(300..1_200)),
        stt,
        dispatch,
        ttft,
        tts,
        ..Budget::default()
    }
}

#[test]
fn a_shorter_wait_commits_and_replies_sooner() {
    let turns = what_if(Call::new(Setup::default()).says(0, 900, "what time do you open"), with_vad(320));
    let expected = ["commit 80 ms sooner: at 320 ms, not 400", "the reply starts 80 ms sooner: at 320 ms, not 400"];
    assert_eq!(told(&turns[0]), expected);
}

#[test]
fn a_commit_that_late_words_take_back_is_no_difference() {
    let mut call = Call::new(Setup { stt: vec![taking(200)], expecting: |_| Fit::Unfinished, ..Setup::default() });
    assert_eq!(what_if(call.says(0, 900, "Seven."), with_vad(150))[0].differences, []);
}

#[test]
fn cutting_the_caller_off_in_one_turn_changes_nothing_in_the_others() {
    let mut call = Call::new(Setup::default());
    call.says(0, 900, "I need a visit").says(1_250, 2_000, "on Friday.");
    call.at(8_000, Event::Typed("At nine.".into())).at(15_000, Event::Typed("Thanks.".into()));
    let turns = what_if(&mut call, with_vad(250));
    let expected =
        r#"would have cut the caller off: the agent speaks 250 ms into a pause of 350 ms, after "I need a visit""#;
    assert_eq!(turns.iter().map(told).collect::<Vec<_>>(), [vec![expected], vec![], vec![]]);
}

#[test]
fn a_longer_wait_would_have_let_the_caller_finish() {
    let mut call = Call::new(Setup::default());
    let turns = what_if(call.says(0, 900, "I need a visit").says(1_450, 2_200, "on Friday."), with_vad(700));
    assert_eq!(told(&turns[0])[2], "would not have cut the caller off: they went on at 550 ms, before the reply");
    assert!(turns[1].went_on && turns[1].turn == turns[0].turn && turns[1].words == "I need a visit on Friday.");
}

#[test]
fn acknowledgements_would_have_played_and_still_been_rationed() {
    let budget = Budget::scaled_to(ms(2_000), ms(60));
    let setup = Setup { budget, llm: vec![taking(1_600)], acknowledgements: vec!["Well."], ..Setup::default() };
    let mut call = Call::new(setup);
    (0..4).for_each(|turn| _ = call.says(turn * 10_000, turn * 10_000 + 900, "When do you open?"));
    let turns = what_if(&mut call, Budget::default());
    let plays = |turn| told(turn).contains(&"an acknowledgement would have played, at 480 ms");
    assert_eq!(turns.iter().map(plays).collect::<Vec<_>>(), [true, false, false, true]);
}

#[test]
fn what_a_provider_was_never_heard_to_say_is_not_made_up() {
    let mut call = Call::new(Setup { llm: vec![taking(130), taking(5)], ..Setup::default() });
    let turns = what_if(call.says(0, 900, "When do you open?"), Budget { ttft: ms(50), ..Budget::default() });
    assert_eq!(decisions(&turns[0]), [Decision::LlmStandby, Decision::Unknown]);

    // The primary was cancelled when the standby won, so its silence after that is no timeout.
    let mut call = Call::new(Setup { llm: vec![taking(2_900), taking(50)], ..Setup::default() });
    let turns = what_if(call.says(0, 900, "When do you open?"), Budget { ttft: ms(5_000), ..Budget::default() });
    assert!(decisions(&turns[0]) == [Decision::Unknown] && told(&turns[0])[0].starts_with("the rest is not known"));
}

#[test]
fn another_pause_moves_the_request_and_a_longer_one_passes_over_short_gaps() {
    let mut call = Call::new(Setup::default());
    call.says(0, 500, "Good morning.").says(650, 1_200, "When do you open?");
    let turns = what_if(&mut call, Budget { pause: ms(160), ..Budget::default() });
    assert_eq!(told(&turns[0])[0], "the reply is asked for 100 ms later: at 210 ms, not 110");
    assert!(told(&turns[0]).contains(&"attempts at the reply: 1, not 2"), "{turns:#?}");
    let turns = what_if(&mut call, Budget { pause: ms(20), ..Budget::default() });
    assert_eq!(told(&turns[0]), ["the reply is asked for 40 ms sooner: at 70 ms, not 110"]);
}

#[test]
fn a_reply_that_a_murmur_paused_goes_on_sooner() {
    let mut call = Call::new(Setup::default());
    let turns = what_if(call.says(0, 900, "When do you open?").says(2_000, 2_300, "Mm-hm."), with_vad(300));
    assert_eq!(told(&turns[1]), ["the paused reply goes on 70 ms sooner: at 210 ms, not 280"]);
}

#[test]
fn a_random_call_differs_in_nothing_under_its_own_budget_and_survives_any_other() {
    let (mut compared, mut unfaithful) = (0, Vec::new());
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        // A simulated request leaves in the very instant that its optional steps are skipped, as no real one does.
        let (mut call, _) = random_caller(Setup { preparing: 0, ..random_setup(rng) }, rng);
        let log = log_of(call.run());
        let turns = log.what_if(Budget::default());
        assert!(turns.iter().all(|turn| turn.differences.is_empty()), "seed {seed}: {turns:#?}");
        compared += turns.len();
        unfaithful.extend(turns.iter().filter(|turn| !turn.is_faithful).map(|turn| (seed, turn.turn)));
        let others = log.what_if(Budget { pause: ms(rng.u64(10..100)), ..random_budget(rng) });
        assert!(others.iter().map(|turn| turn.turn).eq(turns.iter().map(|turn| turn.turn)), "seed {seed}");
    }
    assert!(compared > 300 && unfaithful.is_empty(), "of {compared}: {unfaithful:?}");
}

/// What the caller of one turn hears, and how long after their last sound.
fn sounds(call: &Call, last_sound: u64) -> [Option<u64>; 2] {
    let first = |wanted: fn(&Action) -> bool| {
        call.actions.iter().find(|(.., action)| wanted(action)).map(|(time, ..)| time - last_sound)
    };
    let acknowledgement = first(|action| matches!(action, Action::PlayStored(_, Stored::Acknowledgement(_))));
    let reply = first(|action| matches!(action, Action::Play(..)));
    [acknowledgement, reply.map(|reply| reply.max(acknowledgement.map_or(0, |began| began + 2 * WORD_MS)))]
}

#[test]
fn what_is_foretold_without_doubt_is_what_happens_under_the_other_budget() {
    let (mut checked, mut changed) = (0, 0);
    for seed in 0..300 {
        let call_under = |budget| {
            let rng = &mut Rng::with_seed(seed);
            let setup = Setup { budget, greeting: None, idle_after: None, preparing: 0, ..random_setup(rng) };
            let words = rng.choice(["Monday please.", "Monday please", "Monday and", "four one"]).unwrap();
            let mut call = Call::new(setup);
            call.says(0, 900, words).run();
            call
        };
        let budget = random_budget(&mut Rng::with_seed(!seed));
        let (call, truth) = (call_under(Budget::default()), call_under(budget));
        let turn = log_of(&call).what_if(budget).remove(0);
        if decisions(&turn).contains(&Decision::Unknown) {
            continue;
        }
        let mut foretold = sounds(&call, 900);
        for (decision, time) in [Decision::Acknowledgement, Decision::Reply].into_iter().zip(&mut foretold) {
            let difference = turn.differences.iter().find(|difference| difference.decision == decision);
            *time = difference.map_or(*time, |difference| difference.replayed_ms);
        }
        assert_eq!(foretold, sounds(&truth, 900), "seed {seed}: {budget:?} {turn:#?}");
        (checked, changed) = (checked + 1, changed + usize::from(foretold != sounds(&call, 900)));
    }
    assert!(checked > 150 && changed > 50, "{checked} were checked, and {changed} changed");
}

#[test]
fn a_request_that_the_call_never_made_is_not_said_to_be_late() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (mut call, _) = random_caller(Setup { preparing: 0, ..random_setup(rng) }, rng);
        let budget = Budget { dispatch: Budget::default().dispatch, ..random_budget(rng) };
        let turns = what_if(&mut call, budget);
        assert!(!turns.iter().flat_map(decisions).any(|decision| decision == Decision::SkipOptional), "seed {seed}");
    }
}
