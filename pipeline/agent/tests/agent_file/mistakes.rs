//! A wrong file gets one line: where, why, and what to do.

use antiphon_agent::AgentFile;

use crate::{HOSTED, KEYS, load, load_bytes};

#[test]
fn a_misspelt_key_gets_its_file_line_and_a_suggestion() {
    let error = load("\n[budget]\nttf = '100ms'", &[]).unwrap_err();
    assert_eq!(error, "agent.toml:4: unknown key `budget.ttf`; did you mean `budget.ttft`?");
}

#[test]
fn each_mistake_is_named_at_its_line() {
    let openai = |rest: &str| format!("[llm]\nprovider = 'openai'\n{rest}");
    let mistakes: &[(&str, usize, &str)] = &[
        ("system_prompt = 'x'", 2, "did you mean `prompt`?"),
        ("[bugdet]", 2, "did you mean `budget`?"),
        ("[llm]\napi_key = 'x'", 3, "did you mean `llm.key`?"),
        ("[llm]\ngreeting = 'Hi'", 3, "move `greeting` above the first [table]"),
        ("max_tokens = 9", 2, "`llm.max_tokens`"),
        ("llm.max_tokens = 0", 2, "from 1 to 32768"),
        ("llm = 'openai'", 2, "write [llm]"),
        ("version = 2\nflows = 1", 2, "reads version 1"),
        ("stt.provider = 'Deepgam'", 2, "did you mean `deepgram`?"),
        ("tts.provider = 'anthropic'", 2, "use `local`, `cartesia`"),
        ("[llm]\nprovider = 'azure'\nmodel = 'desk'", 2, "needs `url` and `model`"),
        ("stt.keyterms = ['Okafor']", 2, "set provider = \"deepgram\""),
        ("budget.turn = 500", 2, "needs a unit; did you mean \"500ms\"?"),
        ("budget.turn = '500'", 2, "did you mean \"500ms\"?"),
        ("idle.after = 15", 2, "did you mean \"15s\"?"),
        ("budget.turn = 500ms", 2, "a duration needs quotes"),
        ("budget.turn = '-5s'", 2, "write a duration like"),
        ("max_call_length = '99999999999999999999999h'", 2, "from 1s to 24h"),
        ("[budget]\nstt = '100ms'\nttft = '400ms'", 4, "is 740ms, which is more than the turn's 500ms"),
        ("budget.pause = '1s'", 2, "shorter than `budget.turn`"),
        ("budget.vad = '20ms'", 2, "at least `budget.pause`"),
        ("llm.url = 'http://127.0.0.1'", 2, "set provider = \"openai\""),
        ("stt.voice = 'amy'", 2, "means nothing to the `local` provider"),
        ("stt.model = './gone'", 2, "does not exist"),
        ("stt.language = 'English'", 2, "like \"en\""),
        ("[stt]\nprovider = 'deepgram'\nurl = 'https://stt.example'", 4, "did you mean wss://?"),
        ("[stt]\nprovider = 'deepgram'\nextra.body.a = 1", 4, "use `extra.query`"),
        (&openai("url = 'localhost:8000/v1'"), 4, "start it with https:// or http://"),
        (&openai("url = 'http://api.openai.com/v1'"), 4, "did you mean https://?"),
        (&openai(""), 2, "set the environment variable OPENAI_API_KEY"),
        (&openai("key = '${GROQ_API_KEY}'"), 4, "export GROQ_API_KEY="),
        (&openai("key = '${MINE:-}'"), 4, "set the environment variable MINE"),
        (&openai("key = '$MY_KEY'"), 4, "did you mean \"${MY_KEY}\"?"),
        (&openai("extra.headers.A = \"b\\nC: d\""), 4, "one line"),
        ("[[llm.standby]]\n[[llm.standby]]\nwhen = 'fail'", 4, "did you mean `failed`?"),
        ("[[llm.standby]]\n[[llm.standby]]\nprovider = 'openai'", 3, "has no key"),
        ("[[llm.standby]]\ntimeout = '1s'", 3, "under [llm]"),
        ("numbers = [\n'100',\n200]", 4, "text in quotes, not a number"),
        ("numbers = ['sales']", 2, "can be dialled"),
        ("acknowledgements = false", 2, "write []"),
        ("idle.prompt = ' '", 2, "is empty"),
        ("tenant = '../x'", 2, "letters, digits"),
        ("prompt = '${A'", 2, "`$${`"),
        ("greeting = “Hello”", 2, "curly quotes"),
        ("greeting\u{a0}= 'Hello'", 2, "U+00A0"),
        ("greeting = Hello there", 2, "text needs quotes"),
        ("greeting: Hello", 2, "TOML is written"),
        ("greeting = \"Hello\nthere\"", 2, "close the quotes"),
        ("record = True", 2, "`true` or `false`"),
        ("name = 'again'", 2, "given once"),
        ("\"a\\nb\" = 1", 2, "`a\\nb`"),
    ];
    let wrong: Vec<_> = mistakes
        .iter()
        .map(|(text, line, part)| (load(text, &[]).expect_err(text), line, part))
        .filter(|(error, line, part)| !error.starts_with(&format!("agent.toml:{line}: ")) || !error.contains(**part))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_error_repeats_a_key() {
    let key = "gsk_4f9Qz7Lm2Xc8Vb1Nn6Tt3Rr";
    let lines = [
        "key = @",
        "key = \"@",
        "key = “@”",
        "key = '@ x'",
        "key = '${@}'",
        "key = '$@ '\nurl = '@'",
        "key = ['@']",
        "kee = '@'",
        "url = 'https://me:@@llm.example'",
        "url = 'ftp://llm.example/?key=@'",
        "key = 'k'\ntimeout = '@'",
        "key = 'k'\nstandby.provider = '@'",
        "extra.headers.A = '@é'",
    ];
    for line in lines {
        let error = load(&format!("[llm]\nprovider = 'openai'\n{}", line.replacen('@', key, 1)), &[]).expect_err(line);
        assert!(!error.contains("4f9Q"), "{error}");
    }
}

#[test]
fn a_file_that_is_empty_missing_huge_or_a_folder_says_so() {
    assert!(load_bytes(b"", &[]).unwrap_err().starts_with("agent.toml:1: `name` is missing"));
    assert!(load_bytes(&vec![b'#'; 2 << 20], &[]).unwrap_err().contains("1 MiB"));
    let folder = tempfile::tempdir().unwrap();
    assert!(AgentFile::load(folder.path()).unwrap_err().cause.contains("this is a folder"));
    assert!(AgentFile::load(&folder.path().join("gone.toml")).unwrap_err().cause.contains("No such file"));
}

#[test]
fn a_damaged_file_never_panics_and_its_error_is_one_line() {
    let mut random = fastrand::Rng::with_seed(1);
    let splinters = ["\"", "${", "}", "[", "]]", "\n", "=", ".", "é", "“", "\\", "\0", "9e999", "'''", "\r"];
    for _ in 0..1_000 {
        let mut bytes = HOSTED.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            let end = bytes.len().min(at + random.usize(..6));
            bytes.splice(at..end, random.choice(splinters).unwrap().bytes());
        }
        if let Err(error) = load_bytes(&bytes, &KEYS) {
            assert!(error.starts_with("agent.toml:") && !error.contains('\n'), "{error}");
        }
    }
    assert!(load(&format!("a = {}", "[".repeat(100_000)), &[]).is_err());
}
