//! A call's replay file: it gives back every decision, and nothing that is done to it passes unseen.

use antiphon_core::speech::{Diction, Language};
use antiphon_core::*;
use antiphon_replay::{CallOut, Checksums, Encoder, Ending, Header, Input, Log, MOST_BYTES, ReadError, Start, Step};
use fastrand::Rng;

use crate::random::{random_caller, random_setup};
use crate::simulated::*;

/// A call with every kind of input, as the first release to have replay wrote it. It is never to be written again.
const FORMAT_1: &str = include_str!("format-1.replay");

fn start_of(call: &Call) -> Start {
    let (settings, rescue) = (call.engine.settings().clone(), call.setup.rescue.map(String::from));
    Start { settings, rescue, asks_for_its_opening: false, call_out: None }
}

fn file_within(call: &Call, start: Start, most_bytes: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let header = Header { antiphon: "0.1.0".into(), call: "simulated".into(), agent: "clinic".into(), start };
    let mut encoder = Encoder::begin(&header, most_bytes, &mut bytes);
    let end = Step::new(Moment(ms(call.now)), Input::End(Ending::CallEnded), &[], &call.engine);
    call.steps.iter().cloned().chain([end]).for_each(|step| encoder.add(step, &mut bytes));
    bytes
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Log, ReadError> {
    Log::read(bytes.as_ref(), Checksums::Verify)
}

/// The call's file, written and read back.
pub fn log_of(call: &Call) -> Log {
    read(file_within(call, start_of(call), MOST_BYTES)).unwrap()
}

fn edited(from: &str, to: &str) -> Result<Log, ReadError> {
    assert!(FORMAT_1.contains(from), "{from}");
    Log::read(FORMAT_1.replacen(from, to, 1).as_bytes(), Checksums::Ignore)
}

fn set_standing(call: &mut Call, stage: Stage, standing: Standing) {
    call.engine.set_standing(stage, standing.clone());
    call.steps.push(Step::new(Moment(ms(call.now)), Input::Standing(stage, standing), &[], &call.engine));
}

#[test]
fn every_random_call_reproduces_exactly() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let mut setup = Setup { budget: Budget::scaled_to(ms(rng.u64(200..1_500)), ms(60)), ..random_setup(rng) };
        let is_out = rng.u8(..4) == 0;
        if is_out {
            setup.prepare = |engine| engine.asking_for_its_opening(true).calling_out(true);
        }
        setup.rescue = rng.bool().then_some("sip:desk@clinic.example");
        let (mut call, _) = random_caller(setup, rng);
        let call_out = is_out.then_some(CallOut { has_voicemail: true });
        let start = Start { asks_for_its_opening: is_out, call_out, ..start_of(&call) };
        for _ in 0..20 {
            let fade = if rng.bool() { rng.f32() * 12.0 } else { f32::from_bits(rng.u32(..)) };
            call.at(rng.u64(..15_000), Event::Faded(fade));
        }
        call.run_until(rng.u64(..5_000));
        let mut lineup: Vec<_> = (0..call.setup.llm.len()).collect();
        rng.shuffle(&mut lineup);
        set_standing(&mut call, Stage::Ttft, Standing { lineup, all_down: false, may_race_freely: rng.bool() });
        call.run();
        let log = read(file_within(&call, start, MOST_BYTES)).unwrap();
        let same = log.reproduce().unwrap_or_else(|divergence| panic!("seed {seed}: {divergence:#?}"));
        assert_eq!((same.inputs, same.turns), (call.events.len() + 1, call.reports().len()), "seed {seed}");
        assert!(same.decisions > call.actions.len() && log.ending == Ending::CallEnded, "seed {seed}");
    }
}

#[test]
fn the_frozen_file_of_format_1_reproduces() {
    let log = read(FORMAT_1).unwrap();
    let same = log.reproduce().unwrap();
    assert_eq!((same.inputs, log.ending), (FORMAT_1.lines().count() - 2, Ending::CallEnded));
}

#[test]
fn a_file_that_an_editor_has_saved_reads_the_same() {
    let saved = format!("\u{feff}{}\r\n", FORMAT_1.replace('\n', "\r\n"));
    for text in [&saved, FORMAT_1.trim_end()] {
        let log = read(text).unwrap();
        assert_eq!((log.reproduce().ok(), log.ending), (read(FORMAT_1).unwrap().reproduce().ok(), Ending::CallEnded));
    }
}

#[test]
fn a_file_that_is_cut_anywhere_reproduces_up_to_the_cut() {
    let (rng, header) = (&mut Rng::with_seed(1), FORMAT_1.find('\n').unwrap());
    for length in (0..header).step_by(7).chain([19, 20]) {
        assert_eq!(read(&FORMAT_1.as_bytes()[..length]).unwrap_err(), ReadError::NoHeader);
    }
    for _ in 0..60 {
        let mut bytes = FORMAT_1.as_bytes()[..rng.usize(header..FORMAT_1.len() - 1)].to_vec();
        let whole_lines = FORMAT_1.bytes().take(bytes.len() + 1).filter(|&byte| byte == b'\n').count();
        // A power cut can leave zeros where the last write should be.
        if FORMAT_1.as_bytes()[bytes.len()] != b'\n' {
            bytes.resize(bytes.len() + rng.usize(..3) * 512, 0);
        }
        let log = read(bytes).unwrap();
        assert_eq!((log.reproduce().unwrap().inputs, log.ending), (whole_lines - 1, Ending::Cut));
    }
}

#[test]
fn a_changed_byte_or_a_missing_line_is_reported_at_its_line() {
    let rng = &mut Rng::with_seed(2);
    let damaged_line = |bytes: &[u8]| match read(bytes) {
        Err(ReadError::Damaged { line, .. }) => line,
        other => panic!("{:?}", other.map(|log| log.ending)),
    };
    for _ in 0..100 {
        let (mut bytes, place) = (FORMAT_1.as_bytes().to_vec(), rng.usize(21..FORMAT_1.len() - 1));
        bytes[place] ^= 1 << rng.u8(..8);
        assert_eq!(damaged_line(&bytes), 1 + bytes[..place].iter().filter(|&&byte| byte == b'\n').count());
    }
    let mut lines: Vec<_> = FORMAT_1.split_inclusive('\n').collect();
    lines.remove(9);
    assert_eq!(damaged_line(lines.concat().as_bytes()), 10);
}

#[test]
fn foreign_and_newer_files_are_told_apart() {
    assert_eq!(read("RIFF\0\0\0\0WAVE").unwrap_err(), ReadError::Foreign);
    assert_eq!(read("{\"id\": 1}\n").unwrap_err(), ReadError::Foreign);
    assert_eq!(read("{\"antiphon_replay\":12, anything").unwrap_err(), ReadError::Newer(12));
}

#[test]
fn inputs_that_no_call_could_have_given_are_refused() {
    let wrong = [
        (r#""transcript":[0,"#, r#""transcript":[99999999999,"#, "no recogniser"),
        (r#""lineup":[1,0]"#, r#""lineup":[7,0]"#, "lineup"),
        (r#"{"at":0,"#, r#"{"at":9000000000000,"#, "its time"),
        (r#""words":["Nguyen"]"#, r#""words":[]"#, "no words"),
        (r#""answered""#, r#""rang""#, "unknown variant"),
        (r#"{"event":"answered"}"#, r#"{"end":"call_ended"}"#, "last line"),
    ];
    for (from, to, cause) in wrong {
        let error = edited(from, to).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_number_in_an_edited_file_makes_the_engine_panic() {
    let inputs = FORMAT_1.lines().filter(|line| !line.contains(r#""finished":false"#));
    let inputs = inputs.map(|line| line.split_once(r#","decisions""#).map_or(line.into(), |(it, _)| format!("{it}}}")));
    let text = inputs.collect::<Vec<_>>().join("\n");
    let numbers: Vec<_> = (20..text.len())
        .filter(|&at| text.as_bytes()[at].is_ascii_digit() && b":,[".contains(&text.as_bytes()[at - 1]))
        .collect();
    let (rng, mut read) = (&mut Rng::with_seed(3), 0);
    for start in numbers {
        let end = start + text[start..].find(|c: char| !c.is_ascii_digit()).unwrap();
        for number in [rng.u64(..9), u64::MAX] {
            let edited = format!("{}{number}{}", &text[..start], &text[end..]);
            let Ok(log) = Log::read(edited.as_bytes(), Checksums::Ignore) else { continue };
            log.what_if(Budget::scaled_to(ms(rng.u64(200..3_000)), ms(rng.u64(10..150))));
            read += 1;
        }
    }
    assert!(read > 200, "only {read} were read");
}

#[test]
fn the_first_decision_that_differs_is_named() {
    let line_of = |text: &str| 1 + FORMAT_1.lines().position(|line| line.contains(text)).unwrap();
    let extra = edited(r#"["finalize","#, r#"["finalize","pause","#).unwrap().reproduce().unwrap_err();
    assert_eq!((extra.line, extra.recorded), (line_of("finalize"), Some("pause".into())));

    // The timer is a decision too, so another setting shows as soon as it is used.
    let timer = edited(r#""stt":120000000"#, r#""stt":119999999"#).unwrap().reproduce().unwrap_err();
    let [recorded, replayed] = [timer.recorded, timer.replayed].map(|it| it.unwrap()["wake_at"].as_u64().unwrap());
    assert_eq!((timer.line, recorded - replayed), (line_of("finalize"), 1));
}

#[test]
fn a_file_ends_at_its_limit_and_says_so() {
    let mut call = Call::new(Setup::default());
    call.says(0, 900, "When do you open?").run();
    for limit in (2_000..12_000).step_by(997) {
        let bytes = file_within(&call, start_of(&call), limit);
        let log = read(&bytes).unwrap();
        assert!(bytes.len() <= limit && log.ending == Ending::TooLarge && log.reproduce().unwrap().inputs > 2);
    }
}

#[test]
fn a_call_with_every_kind_of_input_reproduces() {
    let diction = Diction::new(Language::Spanish, vec![("Nguyen".into(), "Win".into())]);
    let script = [
        WriterEvent::Prepared,
        WriterEvent::RequestWritten(Moment::default()),
        WriterEvent::Diction(diction.clone()),
        WriterEvent::Source(Source::Flow),
        WriterEvent::Working(ms(500)),
        WriterEvent::WantsToWrite,
        WriterEvent::Text("Sí. ".into()),
        WriterEvent::Sentences("Nguyen.".into()),
        WriterEvent::Keys("1".into()),
        WriterEvent::Finished,
    ];
    let mut call = Call::new(Setup {
        llm: vec![taking(50), taking(50)],
        script: script.map(|event| (5, event)).into(),
        expecting: |input| if input == "2" { Fit::Complete } else { Fit::Unknown },
        greeting: Some("Hi."),
        acknowledgements: vec!["Well."],
        idle_after: Some(10_000),
        ..Setup::default()
    });
    let start = start_of(&call);
    set_standing(&mut call, Stage::Ttft, Standing { lineup: vec![1, 0], ..Standing::default() });
    let word = VoiceEvent::Word { letters: 2, middle: ms(90) };
    let then = Some(Sequel::Transfer("sip:desk@clinic.example".into()));
    let events = [
        (961, Event::Faded(5.3)),
        (1_900, Event::Key('2')),
        (2_000, Event::Beep),
        (2_001, Event::Hold(false)),
        (2_002, Event::Waiting(false)),
        (2_003, Event::MaySpeculate(true)),
        (2_004, Event::Voice(AttemptId(2), 0, word)),
        (2_005, Event::Voice(AttemptId(2), 0, VoiceEvent::Failed)),
        (2_006, Event::Writer(AttemptId(2), 0, WriterEvent::Then(Sequel::HangUp))),
        (2_007, Event::Writer(AttemptId(2), 0, WriterEvent::Failed)),
        (2_100, Event::Typed("Thanks".into())),
        (2_300, Event::Say(Remark { text: "Adiós.".into(), diction, interrupts: true, then })),
        (2_700, Event::TransferFailed),
        (2_750, Event::Ended),
    ];
    events.into_iter().for_each(|(time, event)| _ = call.at(time, event));
    call.says(400, 900, "Book it, please.").run_until(1_000);
    let lines = StoredLines(vec![(Stored::Acknowledgement(0), "Bueno.".into(), ms(WORD_MS))]);
    call.engine.set_lines(lines.clone());
    call.steps.push(Step::new(Moment(ms(call.now)), Input::Lines(lines), &[], &call.engine));
    let bytes = file_within(call.run(), start, MOST_BYTES);
    assert_eq!(read(bytes).unwrap().reproduce().unwrap().turns, call.reports().len());
    assert!(call.heard().contains(&"Adiós."), "{:?}", call.heard());
}
