//! `antiphon doctor`.

use antiphon_tests::harness::{Antiphon, Detour};
use antiphon_tests::mocks::Vendors;

use crate::desk::{agent, ms, provider, vendors};

/// The round trip and the first-byte time on the first line for a stage.
fn times(printed: &str, stage: &str) -> [f64; 2] {
    let line = printed.lines().find(|line| line.starts_with(stage)).unwrap_or_else(|| panic!("{printed}"));
    let cells: Vec<_> = line.split_whitespace().collect();
    [4, 5].map(|column| cells[column].parse().unwrap_or_else(|_| panic!("{printed}")))
}

#[tokio::test]
async fn it_times_each_provider_warns_of_distance_and_prints_a_budget_that_fits_them() {
    let vendors = vendors().await;
    vendors.update(|script| {
        (script.stt.final_delay, script.llm.first_token_delay, script.tts.first_audio_delay) =
            (ms(200), ms(600), ms(400));
    });
    let detour = Detour::to(&vendors.llm_url(), ms(40)).await;
    let file =
        agent("agent", &vendors, "").replace(&format!("\"{}\"", vendors.llm_url()), &format!("\"{}\"", detour.url));
    let exit = Antiphon::agent(&file).args(["--requests", "2"]).run("doctor", "").await;
    let printed = &exit.stdout;
    assert_eq!(exit.code, Some(0), "{exit:#?}");
    assert!(times(printed, "llm")[0] >= 40.0 && printed.contains("warning: the round trips sum to"), "{printed}");

    let budget = &printed[printed.find("[budget]").unwrap()..];
    for (stage, key, least) in [("stt", "stt", 200.0), ("llm", "ttft", 600.0), ("tts", "tts", 400.0)] {
        let ceiling = budget.lines().find_map(|line| line.strip_prefix(&format!("{key} = \""))?.strip_suffix("ms\""));
        assert!((least..ceiling.unwrap().parse().unwrap()).contains(&times(printed, stage)[1]), "{printed}");
    }
    assert_eq!(Antiphon::agent(&(file + budget)).run("check", "").await.code, Some(0), "{printed}");
}

#[tokio::test]
async fn it_names_what_fails_without_its_key_and_budgets_for_the_standby() {
    let (primary, standby) = (vendors().await, vendors().await);
    let wrong = provider("llm", &primary).replace(Vendors::KEY, "wrong-key-1234");
    let file = agent("agent", &primary, "").replace(&provider("llm", &primary), &wrong);
    let doctor = async |file: &str| Antiphon::agent(file).args(["--requests", "1"]).run("doctor", "").await;

    let exit = doctor(&(file.clone() + &provider("llm.standby", &standby))).await;
    assert!(exit.stdout.contains("failed: llm: openai:") && exit.stdout.contains("[budget]"), "{exit:#?}");
    assert!(exit.code == Some(1) && exit.stderr.ends_with("error: 1 of 4 providers failed\n"), "{exit:#?}");
    assert!(!format!("{exit:?}").contains("wrong-key"));

    let small = provider("llm", &standby).replace("[llm]\ntimeout = \"2m\"", "[gateway.small]\nmodel = \"tiny\"");
    let exit = doctor(&(agent("agent", &primary, "") + &small.replace(Vendors::KEY, "wrong-key-1234"))).await;
    assert!(exit.code == Some(1) && exit.stdout.contains("failed: small: openai:"), "{exit:#?}");

    primary.kill();
    let exit = doctor(&file).await;
    assert!(exit.stderr.contains("3 of 3 providers failed") && !exit.stdout.contains("[budget]"), "{exit:#?}");
}
