//! Each stage of the embedded path, as a ratio to the least time that this machine's arithmetic and memory allow.
//!
//! `floors SENTENCE.wav`, a mono 16-bit recording of a few seconds.

mod machine;
mod work;

use std::error::Error;
use std::time::{Duration, Instant};

use antiphon_audio::{Frame, Resampler, SampleRate};
use antiphon_local::Models;
use antiphon_providers::*;
use machine::{Machine, Pass};

type Outcome<T> = Result<T, Box<dyn Error>>;
/// What was timed, how long it took, and the work in it.
type Row = (String, Duration, Vec<Pass>);

const RATE: SampleRate = SampleRate::NARROW;
const TRIES: usize = 15;

fn job() -> Job {
    Job::new(Urgency::Committed, None)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The first final is the draft for the others, as the last partial is in a call.
async fn transcribing(stt: &dyn Stt, audio: &[i16]) -> Outcome<Row> {
    let (mut stream, mut times, mut words) = (stt.listen(RATE), Vec::new(), 0);
    stream.input.send(SttInput::SpeechBegan(Duration::ZERO)).await?;
    for frame in Frame::split(RATE, audio) {
        stream.input.send(SttInput::Audio(frame)).await?;
    }
    while times.len() < TRIES {
        let asked = Instant::now();
        stream.input.send(SttInput::Finalize).await?;
        loop {
            match stream.events.recv().await.ok_or("the stream closed")? {
                SttEvent::Transcript(heard) if heard.is_final => break words = heard.text.split_whitespace().count(),
                SttEvent::Failed(error) => return Err(error.into()),
                _ => {}
            }
        }
        times.push(asked.elapsed());
    }
    let length = RATE.duration(audio.len());
    Ok((format!("Whisper: the final for {length:.1?} of speech"), median(times), work::whisper(length, words)))
}

async fn writing(llm: &dyn Llm) -> Outcome<[Row; 2]> {
    let messages =
        [(Role::System, "You answer the phone for a bicycle shop."), (Role::User, "How do I mend a flat tyre?")];
    let (mut firsts, mut laters, mut unread) = (Vec::new(), Vec::new(), 0);
    for _ in 0..TRIES {
        let messages = messages.map(|(role, text)| Message { role, text: text.into() }).into();
        let (session, asked, mut tokens) = (llm.session(), Instant::now(), Vec::new());
        let mut reply = session.reply(ChatRequest { messages, max_tokens: 8, ..ChatRequest::default() }, job());
        while let Some(event) = reply.recv().await {
            match event {
                LlmEvent::Text(_) => tokens.push(asked.elapsed()),
                LlmEvent::Finished { usage: Some(usage), .. } => unread = usage.input_tokens - usage.cached_tokens,
                _ => {}
            }
        }
        firsts.push(*tokens.first().ok_or("no reply")?);
        laters.extend(tokens.windows(2).map(|pair| pair[1] - pair[0]));
    }
    Ok([
        (format!("SmolLM2: the first token, after {unread} new ones"), median(firsts), work::llm(unread as usize)),
        ("SmolLM2: each further token".into(), median(laters), work::llm(1)),
    ])
}

async fn voicing(tts: &dyn Tts) -> Outcome<Row> {
    const PHRASE: &str = "We open at eight";
    let (mut times, mut lengths) = (Vec::new(), Vec::new());
    for _ in 0..TRIES {
        let (Utterance { phrases, mut events }, asked) = (tts.session(RATE).speak(job()), Instant::now());
        phrases.send(PHRASE.into()).await?;
        let (mut first, mut samples) = (None, 0);
        while let Some(TtsEvent::Audio(audio)) = events.recv().await {
            first.get_or_insert_with(|| asked.elapsed());
            samples += audio.len();
        }
        times.push(first.ok_or("no audio")?);
        lengths.push(RATE.duration(samples));
    }
    Ok(("Piper: the first audio of four words".into(), median(times), work::piper(PHRASE.len(), median(lengths))))
}

async fn embedding(embedder: &dyn Embedder) -> Outcome<Row> {
    let mut times = Vec::new();
    for _ in 0..TRIES {
        let asked = Instant::now();
        embedder.embed("I need to move my visit to some other day", job()).await?;
        times.push(asked.elapsed());
    }
    Ok(("MiniLM: ten words".into(), median(times), work::minilm(12)))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let mut wav = hound::WavReader::open(std::env::args().nth(1).ok_or("usage: floors SENTENCE.wav")?)?;
    let rate = SampleRate::new(wav.spec().sample_rate).ok_or("impossible sample rate")?;
    let audio = Resampler::convert_all(rate, RATE, &wav.samples().collect::<Result<Vec<_>, _>>()?);

    let (machine, models) = (Machine::measure(), Models::new());
    let (gflops, gigabytes) = (2.0 * machine.products / 1e9, machine.bandwidth / 1e9);
    println!("{} threads: {gflops:.0} GFLOPS in f32, and {gigabytes:.1} GB/s from memory.\n", machine.threads);

    let mut rows = vec![transcribing(&*models.stt(None, None).await?, &audio).await?];
    rows.extend(writing(&*models.llm(None).await?).await?);
    rows.push(voicing(&*models.tts(None).await?).await?);
    rows.push(embedding(&*models.embedder(None).await?).await?);
    println!("| stage | floor, ms | measured, ms | ratio |\n|---|---|---|---|");
    for (stage, took, passes) in rows {
        let [floor, took] = [machine.floor(&passes), took].map(|time| time.as_secs_f64() * 1e3);
        println!("| {stage} | {floor:.1} | {took:.1} | {:.1} |", took / floor);
    }
    Ok(())
}
