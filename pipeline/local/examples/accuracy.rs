//! Measures the embedded models on recordings of requests: the words heard, and each stage's time.
//!
//! `accuracy FOLDER [--stt MODEL] [--language TAG] [--other TAG] [--other-hint WORDS] [--clips N] [--live]`.
//! `FOLDER/clips.json` lists each WAV's `file`, its
//! `speech_start` and `speech_end` in seconds, the `phrases` that it holds and, if any, a `hint`.
//! Clips are sent as 8 kHz mu-law that
//! ends 60 ms after the speech. With `--live` they are sent in real time, and the LLM and the voice answer.
//! It prints a line of JSON for each clip, and then the totals.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use antiphon_audio::{FRAME, Frame, Resampler, SampleRate, g711};
use antiphon_local::{Models, OtherLanguage};
use antiphon_providers::*;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(serde::Deserialize)]
struct Clip {
    file: PathBuf,
    speech_start: f32,
    speech_end: f32,
    phrases: Vec<String>,
    #[serde(default)]
    hint: String,
}

fn telephone(folder: &Path, clip: &Clip) -> Outcome<Vec<i16>> {
    let mut wav = hound::WavReader::open(folder.join(&clip.file))?;
    let rate = SampleRate::new(wav.spec().sample_rate).ok_or("impossible sample rate")?;
    let mut audio = Resampler::convert_all(rate, SampleRate::NARROW, &wav.samples().collect::<Result<Vec<_>, _>>()?);
    audio.resize(SampleRate::NARROW.samples(Duration::try_from_secs_f32(clip.speech_end + 0.06)?), 0);
    Ok(audio.into_iter().map(g711::to_mu_law).map(g711::from_mu_law).collect())
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn conversation(said: &str) -> Vec<Message> {
    let prompt = "You answer the phone for a small business. Reply in one or two short sentences.";
    [(Role::System, prompt), (Role::Assistant, "Hello, how can I help?"), (Role::User, said)]
        .map(|(role, text)| Message { role, text: text.into() })
        .into()
}

async fn hear(stt: &dyn Stt, clip: &Clip, audio: &[i16], live: Option<&dyn LlmSession>) -> Outcome<(String, Duration)> {
    let (mut stream, mut pace) = (stt.listen(SampleRate::NARROW), tokio::time::interval(FRAME));
    let began = Duration::try_from_secs_f32(clip.speech_start)?;
    stream.input.send(SttInput::Hint(clip.hint.clone())).await?;
    for (index, frame) in Frame::split(SampleRate::NARROW, audio).enumerate() {
        if let Some(llm) = live {
            pace.tick().await;
            if let Ok(SttEvent::Transcript(partial)) = stream.events.try_recv() {
                llm.read_ahead(conversation(&partial.text));
            }
        }
        stream.input.send(SttInput::Audio(frame)).await?;
        if index as u128 == began.as_millis() / FRAME.as_millis() + 1 {
            stream.input.send(SttInput::SpeechBegan(began)).await?;
        }
    }
    let paused = Instant::now();
    stream.input.send(SttInput::Finalize).await?;
    loop {
        match stream.events.recv().await.ok_or("the stream closed")? {
            SttEvent::Transcript(heard) if heard.is_final => return Ok((heard.text, paused.elapsed())),
            SttEvent::Transcript(_) | SttEvent::Signal(_) => {}
            SttEvent::Failed(error) => return Err(error.into()),
        }
    }
}

/// The times from the request to its first and fifth tokens, and from those five to the first audio.
async fn answer(llm: &dyn LlmSession, tts: &dyn Tts, said: &str) -> Outcome<[Duration; 3]> {
    let (job, asked, mut phrase, mut times) =
        (Job::new(Urgency::Committed, None), Instant::now(), String::new(), vec![]);
    let mut reply =
        llm.reply(ChatRequest { messages: conversation(said), max_tokens: 60, ..ChatRequest::default() }, job.clone());
    while let Some(event) = reply.recv().await {
        if let LlmEvent::Text(text) = event {
            phrase += &text;
            times.push(asked.elapsed());
        }
        if times.len() == 5 {
            break;
        }
    }
    let (mut voice, written) = (tts.session(SampleRate::NARROW).speak(job), Instant::now());
    voice.phrases.send(phrase).await?;
    voice.events.recv().await;
    Ok([*times.first().ok_or("no reply")?, times[times.len() - 1], written.elapsed()])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let option = |name: &str| arguments.iter().skip_while(|argument| *argument != name).nth(1).map(String::as_str);
    let folder = Path::new(
        arguments
            .first()
            .ok_or("usage: accuracy FOLDER [--stt MODEL] [--language TAG] [--other TAG] [--clips N] [--live]")?,
    );
    let mut clips: Vec<Clip> = serde_json::from_slice(&std::fs::read(folder.join("clips.json"))?)?;
    clips.truncate(option("--clips").map_or(Ok(usize::MAX), str::parse)?);

    let (models, started) = (Models::new(), Instant::now());
    let other = option("--other")
        .map(|tag| OtherLanguage { tag: tag.into(), hint: option("--other-hint").unwrap_or_default().into() });
    let stt = models.stt_among(option("--stt"), option("--language"), other.as_slice()).await?;
    let live = match arguments.iter().any(|argument| argument == "--live") {
        true => Some((models.llm(None).await?, models.tts(None).await?)),
        false => None,
    };
    println!("loaded in {:.1?}", started.elapsed());

    let (mut found, mut wanted, mut times) = (0, 0, [const { Vec::new() }; 4]);
    for clip in &clips {
        let session = live.as_ref().map(|(llm, _)| llm.session());
        let (text, took) = hear(&*stt, clip, &telephone(folder, clip)?, session.as_deref()).await?;
        times[0].push(took);
        if let (Some(llm), Some((_, tts))) = (session, &live) {
            times[1..].iter_mut().zip(answer(&*llm, &**tts, &text).await?).for_each(|(all, time)| all.push(time));
        }
        let (heard, expected) = (words(&text), words(&clip.phrases.join(" ")));
        let missed: Vec<_> = expected.iter().filter(|word| !heard.contains(word)).collect();
        (found, wanted) = (found + expected.len() - missed.len(), wanted + expected.len());
        println!("{}", serde_json::json!({ "file": clip.file, "text": text, "missed": missed }));
    }
    println!("heard {found} of {wanted} words: {:.1}%", 100.0 * found as f32 / wanted as f32);
    let stages = ["pause to final", "request to first token", "request to fifth token", "phrase to first audio"];
    for (stage, mut times) in stages.into_iter().zip(times).filter(|(_, times)| !times.is_empty()) {
        times.sort();
        println!("{stage}: p50 {:.0?}, p95 {:.0?}", times[times.len() / 2], times[times.len() * 95 / 100]);
    }
    Ok(())
}
