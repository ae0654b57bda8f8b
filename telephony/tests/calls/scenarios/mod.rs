//! The hard cases of SIP and RTP, with SIPp as the far end. docs/media.md says what each number stands for.
//!
//! S9 and S13 need packets that SIPp can make only with a raw socket, and are in `audio.rs`.

mod dialogs;
mod script;
mod sound;
mod timers;

use antiphon_audio::{EndCause, Line, MediaQuality};

use self::script::{Run, Script};
use crate::agent::{Server, ending, hear_tone, play_tone};

async fn answer(server: &mut Server, script: Script) -> (Run, Line) {
    let run = script.run(server);
    (run, server.accept().await.answer().await.unwrap())
}

/// Plays a tone until it has come back.
async fn hear_echo(line: &mut Line) -> u32 {
    play_tone(line, 1, 2000);
    hear_tone(line).await
}

/// Ends a call that has lasted until now.
async fn hang_up(run: Run, mut line: Line) -> MediaQuality {
    line.hang_up();
    let ending = ending(&mut line).await;
    run.passes().await;
    assert_eq!(ending.cause, EndCause::AgentHungUp);
    ending.quality
}
