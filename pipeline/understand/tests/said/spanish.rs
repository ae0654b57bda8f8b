//! The same kinds of answer, in Spanish. The sentences are model-written and model-labelled.

use antiphon_understand::{Choice, Expected, Fit, Heard, Language, Pick, Request, asks_for, in_language, words_of};
use jiff::civil::date;

use crate::NOW;

#[track_caller]
fn check<T: std::fmt::Debug + PartialEq>(read: impl Fn(&Heard) -> T, cases: &[(T, &[&str])]) {
    in_language(Language::Spanish, || crate::check(read, cases));
}

#[track_caller]
fn check_text(read: impl Fn(&Heard) -> Option<String>, cases: &[(&str, &[&str])]) {
    in_language(Language::Spanish, || crate::check_text(read, cases));
}

#[test]
fn days() {
    check_text(
        |heard| Some(heard.date(NOW)?.ok()?.to_string()),
        &[
            ("2025-10-08", &["hoy", "esta tarde", "esta mañana"]),
            ("2025-10-09", &["mañana", "mañana por la mañana", "el jueves", "man\u{303}ana a las 3"]),
            ("2025-10-10", &["pasado mañana", "el próximo viernes", "el jueves, no, el viernes", "este viernes"]),
            ("2025-10-14", &["el martes que viene", "el 14", "martes 14", "el catorce de octubre", "14/10"]),
            ("2025-10-16", &["el jueves de la próxima semana", "la semana que viene, el jueves", "el día 16 a las 4"]),
            (
                "2025-10-22",
                &["en dos semanas", "dentro de catorce días", "cambiar la cita del martes al 22 de octubre"],
            ),
            ("2025-10-31", &["el treinta y uno de octubre", "el último viernes del mes"]),
            ("2025-11-01", &["el primero de noviembre", "el 1 de noviembre", "1/11", "el 1º de noviembre"]),
            ("", &["por la mañana", "a las 16", "necesito una cita", "tengo 3 hijos", "buenas tardes"]),
        ],
    );
}

#[test]
fn times() {
    check_text(
        |heard| Some(heard.time()?.strftime("%H:%M").to_string()),
        &[
            ("15:00", &["a las tres", "a las 3 de la tarde", "las tres en punto", "el 5 a las 3", "a las 15 horas"]),
            ("15:30", &["a las tres y media", "3:30", "a las 3 y 30", "a las tres treinta", "3:30 p. m."]),
            ("15:45", &["a las cuatro menos cuarto", "cuarto para las cuatro", "a las tres y cuarenta y cinco"]),
            ("13:15", &["a la una y cuarto", "la 1:15 de la tarde"]),
            ("13:00", &["a la una"]),
            ("09:00", &["mañana a las nueve de la mañana", "a las 10, perdón, a las 9", "9 a.m."]),
            ("20:00", &["a las ocho de la noche"]),
            ("12:00", &["al mediodía", "a las doce del mediodía"]),
            ("", &["una cita", "el 5 de marzo", "tiene 3 años", "un segundo"]),
        ],
    );
}

#[test]
fn ranges() {
    let read = |heard: &Heard| {
        let range = heard.time_range(NOW)?.ok()?;
        let days = (8..=19).filter(|&day| range.contains(date(2025, 10, day).to_datetime(range.from)));
        let days: Vec<_> = days.map(|day| day.to_string()).collect();
        Some(format!("{} {}-{}", days.join(","), range.from.strftime("%H:%M"), range.until.strftime("%H:%M")))
    };
    check_text(
        read,
        &[
            ("9 00:00-11:59", &["mañana por la mañana", "el jueves en la mañana"]),
            ("10 15:00-23:59", &["el viernes después de la escuela", "el viernes a partir de las tres"]),
            ("10 14:00-16:00", &["el viernes entre las dos y las cuatro", "el viernes de 2 a 4 de la tarde"]),
            ("10 09:00-10:00", &["el viernes entre las 9 y 10"]),
            ("10 00:00-10:59", &["el viernes antes de las once"]),
            ("13,14,15,16,17,18,19 12:00-17:59", &["la próxima semana por la tarde"]),
            ("13,14,16,17,18,19 00:00-23:59", &["la semana que viene, menos el miércoles"]),
            ("14,16 00:00-23:59", &["el martes o el jueves de la próxima semana"]),
            ("9,16 00:00-23:59", &["los jueves"]),
            ("8,9,10,11,12,13,15,16,17,18,19 00:00-23:59", &["el martes no puedo", "cualquier día excepto el martes"]),
            ("8,9,10,11,12,13,14,15,16,17,18,19 00:00-23:59", &["lo antes posible", "cuando sea"]),
            ("", &["quiero cambiar la cita", "buenos días"]),
        ],
    );
}

#[test]
fn birth_dates() {
    check_text(
        |heard| Some(heard.past_date(NOW)?.ok()?.to_string()),
        &[
            ("2019-03-04", &["el cuatro de marzo de dos mil diecinueve", "nació el 4 de marzo del 2019", "4/3/2019"]),
            (
                "2019-03-04",
                &["marzo 4, 2019", "4 de marzo de los mil 19", "04032019", "cuatro del tres del diecinueve"],
            ),
            ("2015-06-01", &["primero de junio de 2015", "1 de junio de 2014, perdón, 2015"]),
            ("1985-12-23", &["veintitrés de diciembre de mil novecientos ochenta y cinco"]),
            ("2005-01-31", &["treinta y uno de enero del dos mil cinco"]),
            ("", &["4 de marzo", "no me acuerdo"]),
        ],
    );
}

#[test]
fn digits_codes_and_names() {
    let phone: &[&str] = &[
        "cinco cinco cinco, cinco cinco cinco, cero uno cuatro dos",
        "es el quinientos cincuenta y cinco, quinientos cincuenta y cinco, cero uno, cuarenta y dos",
        "triple cinco triple cinco cero uno cuarenta y dos",
    ];
    check_text(Heard::phone, &[("5555550142", phone), ("", &["cinco cinco cinco"])]);
    check_text(
        |heard| heard.digits(&[]),
        &[("223", &["veintidós tres"]), ("205", &["veinte cinco", "doscientos cinco"])],
    );
    check_text(|heard| heard.code(&[5]), &[("BX127", &["be de burro, equis, uno dos siete", "es BX 127"])]);
    check(
        |heard| heard.name_among(&["Ximena", "Mia", "Sofia", "Leo"]),
        &[
            (Pick::One(0), &["se llama Jimena"]),
            (Pick::One(1), &["es para mi hija Mía", "eme, i, a"]),
            (Pick::One(2), &["Sofía", "ese o efe i a"]),
            (Pick::Unclear, &["es mi hijo"]),
        ],
    );
}

#[test]
fn yes_and_no() {
    check(
        |heard| heard.confirmation(NOW),
        &[
            (Some(true), &["Sí.", "si por favor", "claro que sí", "está bien", "de acuerdo", "correcto", "cómo no"]),
            (Some(true), &["sí, no hay problema", "¿El viernes a las 3 de la tarde? > sí, a las tres"]),
            (
                Some(false),
                &["no", "no, gracias", "no es correcto", "sí, pero no el martes", "mejor otro día", "sí, espere"],
            ),
            (
                Some(false),
                &["¿El viernes a las 3 de la tarde? > sí, a las cuatro", "¿Necesita algo más? > eso es todo"],
            ),
            (Some(false), &["claro que no", "¿Necesita algo más? > nada más, gracias"]),
            (None, &["no sé", "tal vez", "si hay lugar", "es sobre el seguro", "¿Cómo?"]),
        ],
    );
    check(
        Heard::request,
        &[
            (Some(Request::Repeat), &["¿Puede repetir?", "¿mande?"]),
            (Some(Request::Wait), &["un momento, por favor"]),
            (Some(Request::DontKnow), &["no lo tengo"]),
            (Some(Request::Goodbye), &["eso es todo, gracias", "adiós"]),
            (None, &["el martes", "no se puede el martes", "no se llama Leo"]),
        ],
    );
}

#[test]
fn choices_and_the_end_of_a_turn() {
    let offer =
        |label: &str, day, hour| Choice { words: vec![label.into()], at: Some(date(2025, 10, day).at(hour, 0, 0, 0)) };
    let offers = [
        offer("el martes 14 de octubre a las 9 de la mañana", 14, 9),
        offer("el jueves 16 de octubre a las 3 de la tarde", 16, 15),
    ];
    check(
        |heard| heard.choice(&offers, NOW),
        &[
            (Pick::One(0), &["la primera", "el martes", "la de las nueve", "por la mañana", "cualquiera"]),
            (
                Pick::One(1),
                &["la segunda, por favor", "a las tres", "la de la tarde", "el 16", "la última", "el martes no puedo"],
            ),
            (Pick::Neither, &["ninguna", "¿tiene otro día?"]),
        ],
    );
    check(
        |heard| heard.fit(Expected::PastDate, NOW),
        &[(Fit::Complete, &["4 de marzo de 2019"]), (Fit::Unfinished, &["el cuatro de marzo", "nació el"])],
    );
}

#[test]
fn a_keyword_is_heard_without_its_accents_unless_it_is_denied() {
    check(
        |heard| heard.has_phrase("no respira"),
        &[(true, &["¡No respira!", "no no respira"]), (false, &["sí respira"])],
    );
    check(|heard| heard.has_phrase("se desmayó"), &[(true, &["se desmayo"]), (false, &["no se desmayó"])]);
    check(|heard| heard.has_phrase("later"), &[(true, &["algo más tarde"]), (false, &["por la tarde"])]);
}

#[test]
fn a_language_is_asked_for_or_shown_by_its_words_and_not_by_names() {
    for said in
        ["Español.", "Spanish, please", "¿Habla español?", "Can we do this in Spanish?", "I don't speak English"]
    {
        assert!(asks_for(Language::Spanish, said) && !asks_for(Language::English, said), "{said}");
    }
    for said in ["She has Spanish class on Tuesday", "I don't speak Spanish", "no hablo español"] {
        assert!(!asks_for(Language::Spanish, said), "{said}");
    }
    assert!(asks_for(Language::English, "en inglés, por favor") && !asks_for(Language::English, "no hablo inglés"));
    assert_eq!(words_of(Language::Spanish, "Maria de los Angeles de la Cruz"), 0);
    assert_eq!(Language::ALL.map(|language| words_of(language, "Mi hijo no puede respirar")), [0, 4]);
}
