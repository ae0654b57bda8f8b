//! `[budget]`.

use std::time::Duration;

use antiphon_core::Budget;

use crate::duration;
use crate::error::Result;
use crate::section::Section;

const LONGEST: Duration = Duration::from_secs(60);

pub(crate) fn read(top: &Section<'_>) -> Result<Budget> {
    let section = top.section("budget", &["turn", "pause", "vad", "stt", "dispatch", "ttft", "tts", "rtp"])?;
    let ms = Duration::from_millis;
    let default = Budget::default();
    let turn = section.read("turn", |field| field.duration(ms(100)..=LONGEST))?.unwrap_or(default.turn);
    // Speech is detected in blocks of 10 ms.
    let pause = section.read("pause", |field| field.duration(ms(10)..=ms(2_000)))?.unwrap_or(default.pause);
    let blame = |keys: &[&str], complaint: String| {
        let offset = keys.iter().find_map(|key| section.get(key)).map_or(section.offset, |field| field.offset);
        section.source.error(offset, complaint)
    };
    if pause >= turn {
        return Err(blame(&["pause"], "`budget.pause` must be shorter than `budget.turn`".into()));
    }

    let mut budget = Budget::scaled_to(turn, pause);
    let Budget { vad, stt, dispatch, ttft, tts, rtp, .. } = &mut budget;
    let mut raised = Vec::new();
    for (key, ceiling) in
        [("vad", vad), ("stt", stt), ("dispatch", dispatch), ("ttft", ttft), ("tts", tts), ("rtp", rtp)]
    {
        if let Some(named) = section.read(key, |field| field.duration(ms(1)..=LONGEST))? {
            if named > *ceiling {
                raised.push(key);
            }
            *ceiling = named;
        }
    }
    if budget.vad < budget.pause {
        return Err(blame(
            &["vad"],
            format!("`budget.vad` must be at least `budget.pause`, {}", duration::write(pause)),
        ));
    }
    budget.check().map_err(|error| {
        blame(&raised, format!("the budget does not add up: {error}; lower a ceiling, or raise `budget.turn`"))
    })?;
    Ok(budget)
}
