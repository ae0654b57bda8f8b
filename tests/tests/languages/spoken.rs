//! The clinic on the embedded models, called over SIP by espeak-ng's Spanish voices.

use antiphon_tests::harness::{Antiphon, Call, Server, repository, speech};
use serde_json::Value;

use crate::text;

/// Whisper's base model mishears these robots often, so a line that fails is said again in the next.
const VOICES: [&str; 3] = ["espeak-es-419+m3", "espeak-es-419+klatt", "espeak-es"];
/// From the sample data: Noah's family.
const PHONE: &str = "4155550167";
const MOST_TURNS: usize = 14;

async fn answered(server: &Server) -> Call {
    let mut phone = server.phone("clinic").await;
    phone.number = PHONE.into();
    let mut call = server.dial_from(phone, &[]).await;
    assert!(text(&call.reply().await["agent_text"]).ends_with("How can I help? Para español, oprima 9."));
    call
}

async fn say(call: &mut Call, voice: &str, line: &str, transcript: &mut String) -> Value {
    let turn = call.exchange(&speech::spoken(voice, line).await).await;
    *transcript += &format!("{line} [{voice}]\n  heard: {}\n  agent: {}\n", turn["caller_text"], turn["agent_text"]);
    turn
}

/// One server does for all, since each first start voices the clinic's sentences.
#[tokio::test(flavor = "multi_thread")]
async fn the_clinic_hears_and_speaks_spanish() {
    let example = repository("examples/clinic/agent.toml");
    let clinic = Antiphon::agent(&format!(
        "include = {example:?}\nidle.after = '1h'\nhours = {{ daily = '00:00-24:00', holidays = [] }}\nstt.timeout = '1m'\ntts.timeout = '1m'"
    ));
    let clinic = clinic.env("CLINIC_TIME_ZONE", "UTC").env("CLINIC_SPANISH_VOICE", "espeak-es-419");
    let server = clinic.serve().await;
    tokio::join!(
        an_emergency_said_to_the_english_greeting(&server),
        english_stays_english(&server),
        a_call_moves_a_visit(&clinic, &server)
    );
}

async fn an_emergency_said_to_the_english_greeting(server: &Server) {
    let (mut alarms, mut transcript) = (0, String::new());
    for voice in VOICES {
        let mut call = answered(server).await;
        let turn = say(&mut call, voice, "Mi hijo no puede respirar.", &mut transcript).await;
        alarms += usize::from(turn["outcome"] == "emergency" && text(&turn["agent_text"]).contains("llame al 911"));
        call.hang_up().await;
    }
    println!("{transcript}");
    assert!(alarms >= 2, "{transcript}");
}

async fn english_stays_english(server: &Server) {
    let (mut call, mut transcript) = (answered(server).await, String::new());
    for (voice, line) in [
        ("espeak-en-029", "I need to move an appointment."),
        (speech::JOHN, "No."),
        ("espeak-en-us", "Maria Guadalupe."),
    ] {
        assert_eq!(say(&mut call, voice, line, &mut transcript).await["language"], "en", "{transcript}");
    }
    call.hang_up().await;
}

async fn a_call_moves_a_visit(clinic: &Antiphon, server: &Server) {
    let records = rusqlite::Connection::open(clinic.data().join("clinic.db")).unwrap();
    records.execute_batch("DELETE FROM holidays; DELETE FROM appointments WHERE patient <> 4").unwrap();
    let visits = || {
        let sql = "SELECT group_concat(strftime('%w %H:%M', start) || ' ' || status) FROM appointments";
        records.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap()
    };
    let (before, mut transcript) = (visits(), String::new());
    for first_voice in 0..VOICES.len() {
        if visits() == before {
            ask_for_monday_morning(server, first_voice, &mut transcript).await;
        }
    }
    println!("{transcript}");
    assert_eq!((&*before, &*visits()), ("3 10:30 booked", "1 08:00 booked"), "{transcript}");
}

/// The caller answers whatever is asked, and says yes only to a read-back that is right.
async fn ask_for_monday_morning(server: &Server, mut voice: usize, transcript: &mut String) {
    let mut call = answered(server).await;
    call.press("9").await;
    let mut turn = call.reply().await;
    for _ in 0..MOST_TURNS {
        let (step, said) = (turn["step"].clone(), text(&turn["agent_text"]));
        let line = match text(&step) {
            _ if said.contains("¿Quiere cambiar una cita?") => "Sí, por favor.",
            "" => "Necesito cambiar una cita.",
            "identify.number" => "Cuatro, uno, cinco, cinco, cinco, cinco, cero, uno, seis, siete.",
            "identify.born" => "Veintitrés de noviembre de dos mil catorce.",
            "identify.child" => "Noa.",
            "move.new" if said.contains("lunes") && said.contains("las 8 de la mañana") => "La primera, por favor.",
            "move.want" | "move.new" => "El lunes por la mañana.",
            "move.sure" if said.contains("al lunes") && said.contains("las 8 de la mañana") => "Sí, correcto.",
            _ => break,
        };
        turn = say(&mut call, VOICES[voice % VOICES.len()], line, transcript).await;
        if turn["outcome"] == "moved" || !turn["then"].is_null() {
            break;
        }
        voice += usize::from(turn["step"] == step);
    }
    call.hang_up().await;
}
