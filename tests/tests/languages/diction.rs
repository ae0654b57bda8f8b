//! What a voice is given: Spanish numbers and respelled names. And the commands that show it.

use antiphon_tests::harness::{Antiphon, Sound};
use antiphon_understand::{Diction, Language};

#[test]
fn numbers_dates_and_times_are_said_in_spanish() {
    let spanish = Diction::new(Language::Spanish, Vec::new());
    for (written, spoken) in [
        (
            "¿Le sirve el martes 5 de marzo a las 3:30 de la tarde?",
            "Le sirve el martes cinco de marzo a las tres y media de la tarde?",
        ),
        ("Nació el 1 de junio de 2016.", "Nació el primero de junio de dos mil dieciséis."),
        ("A la 1, o a la 1:15.", "A la una, o a la una y cuarto."),
        ("De 8 AM a 5:45 p. m. los lunes", "De ocho de la mañana a cinco y cuarenta y cinco de la tarde los lunes"),
        (
            "Llame al 911 o al 617-555-0142.",
            "Llame al nueve uno uno o al seis uno siete, cinco cinco cinco, cero uno cuatro dos.",
        ),
        ("Oprima 1 para 1 cita en 21 días.", "Oprima uno para una cita en veintiún días."),
        (
            "Son $1,250.50, o el 15%.",
            "Son mil doscientos cincuenta dólares con cincuenta centavos, o el quince por ciento.",
        ),
        ("La Dra. Ruiz da 2,5 ml a 200 niñas.", "La doctora Ruiz da dos coma cinco mililitros a doscientas niñas."),
        (
            "El 31/12/1999, en el 3er piso.",
            "El treinta y uno de diciembre de mil novecientos noventa y nueve, en el tercer piso.",
        ),
    ] {
        assert_eq!(spanish.spoken(written), spoken);
        let sentences: Vec<_> = spanish.sentences(written).iter().map(|sentence| sentence.written()).collect();
        assert_eq!(sentences.join(" "), written);
    }
}

#[test]
fn any_text_is_said_in_spanish_without_a_figure_or_a_panic() {
    let pieces = [
        "1",
        "21",
        "0",
        "999999999999999999999",
        ":",
        ".",
        ",",
        "/",
        "-",
        "$",
        "€",
        "º",
        "ñ",
        " ",
        " ",
        "pm",
        "la",
        "de",
        "¿",
        "+",
    ];
    let (spanish, mut random) =
        (Diction::new(Language::Spanish, vec![("ñ la".into(), "x".into())]), fastrand::Rng::with_seed(8));
    for _ in 0..3_000 {
        let text: String = (0..random.usize(1..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!(!spanish.spoken(&text).contains(|c: char| c.is_ascii_digit()), "{text}");
    }
}

#[test]
fn a_name_is_respelled_as_a_whole_word_and_stays_as_written() {
    let names = [("Siobhan", "shiv-awn"), ("La Jolla", "la hoya"), ("Nice", "neece"), ("St. John", "sinjin")];
    let diction = Diction::new(Language::English, names.map(|(name, said)| (name.into(), said.into())).into());
    let written = "Siobhan's visit in La Jolla, not La Mesa, with Dr. St. John of Nice is nice, Siobhanna.";
    let spoken = "shiv-awn's visit in la hoya, not La Mesa, with Doctor sinjin of neece is nice, Siobhanna.";
    assert_eq!((diction.spoken(written), diction.sentences(written)[0].written()), (spoken.into(), written.into()));
}

#[tokio::test]
async fn say_writes_the_sound_and_prints_the_words() {
    let agent = "name = 'a'\nlanguages = ['en', 'es']\ntts.voice = 'espeak-en-us'\ntranslations.es.tts.voice = 'espeak-es'\n\
        pronounce.Ximena = { en = 'he-mena', es = 'jimena' }";
    for (language, spoken) in [("en", "he-mena, three\n"), ("es", "jimena, tres\n")] {
        let antiphon = Antiphon::agent(agent).args(["Ximena, 3", "--language", language, "--out", "said.wav"]);
        let exit = antiphon.run("say", "").await;
        assert_eq!((exit.code, &*exit.stdout), (Some(0), spoken), "{exit:#?}");
        assert!(Sound::read(&antiphon.folder().join("said.wav"), 0).audible().as_millis() > 400);
    }
    let wordless = Antiphon::agent(agent).args(["..."]).run("say", "").await;
    assert!(wordless.code == Some(2) && wordless.stderr.contains("no words"), "{wordless:#?}");
}

#[tokio::test]
async fn a_spanish_voice_that_cannot_be_fetched_gives_way_to_espeak_with_a_warning() {
    let hub = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", hub.local_addr().unwrap());
    tokio::spawn(async { axum::serve(hub, axum::Router::new()).await });
    let antiphon = Antiphon::agent("name = 'a'\nlanguages = ['es']").args(["Hola", "--out", "said.wav"]);
    let home = antiphon.folder().join("hub");
    let exit = antiphon.env("HF_ENDPOINT", endpoint).env("HF_HOME", home).run("say", "").await;
    assert!(exit.code == Some(0) && exit.stderr.contains("404") && exit.stderr.contains("espeak-es-419"), "{exit:#?}");
}

#[tokio::test]
async fn understand_reads_spanish() {
    let antiphon = Antiphon::agent("").without_agents().args(["--language", "es", "--now", "2019-03-01T09:00"]);
    let exit = antiphon.run("understand", "sí, el martes a las tres y media\n").await;
    assert_eq!(exit.stdout.trim(), r#"{"date":"2019-03-05","time":"15:30","answer":"yes","digits":null}"#);
}
