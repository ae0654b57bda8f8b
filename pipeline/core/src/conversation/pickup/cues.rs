//! What the first words on a call out say about who has picked up, in English or Spanish.

use crate::words::plain_words;

/// Only a machine says these.
const VOICEMAIL: &str = "\
    after the tone, after the beep, at the tone, at the beep, for the beep, for the tone, hear the beep, \
    hear the tone, reached the voicemail, reached the voice mail, reached the mailbox, voicemail of, voice mail of, \
    forwarded to voicemail, forwarded to an, voice messaging system, voice message system, please leave a, \
    leave your name, leave your message, leave your number, leave me a message, leave us a message, \
    record your message, the person at extension, the person you are calling, the person youre calling, \
    the person you have called, the person you called, despues del tono, despues de la senal, al oir el tono, \
    al escuchar el tono, buzon de voz, deje su mensaje, deja tu mensaje, grabe su mensaje, deje su nombre";
/// A machine says these, and then takes no message.
const NO_MAILBOX: &str = "\
    mailbox is full, mail box is full, voicemail is full, cant accept more messages, cannot accept any messages, \
    cannot accept more messages, not been set up, not in service, no longer in service, been disconnected, \
    cannot be completed as dialed, buzon esta lleno, fuera de servicio";
/// A machine says these, but so does somebody who answers another's phone.
const ABSENCE: &str = "\
    leave a message, answering machine, voicemail, voice mail, mailbox, youve reached, you have reached, \
    you reached, not available, unavailable, is available to take, come to the phone, get to the phone, \
    take your call, missed your call, get back to you, call you back, return your call, not here right now, \
    not home, away from, press one, press 1, no esta disponible, no puedo contestar, no puedo atender, \
    deje un mensaje, deja un mensaje, se ha comunicado, has llamado";
/// These ask for an answer now.
const LISTENER: &str = "\
    who is this, whos this, who is it, whos calling, who is calling, can i help, may i help, direct your call, \
    take a message, want to leave, like to leave, anyone there, anybody there, you hear me, are you there, \
    quien habla, quien llama, quien es, puedo ayudar";
const HELLOS: &[&str] = &["hello", "hola", "bueno", "diga", "digame", "alo"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cue {
    None,
    Voicemail,
    NoMailbox,
    Absence,
    /// Somebody is waiting for us to speak.
    Listener,
}

impl Cue {
    pub(super) fn in_words(text: &str) -> Self {
        let words = unaccented_words(text);
        let spaced = format!(" {} ", words.join(" "));
        let last = |phrases: &str| phrases.split(", ").filter_map(|phrase| spaced.rfind(&format!(" {phrase} "))).max();
        let (voicemail, listener) = (last(VOICEMAIL), last(LISTENER));
        let greets = words.last().is_some_and(|word| HELLOS.contains(&word.as_str()) || word == "speaking");
        match () {
            // Somebody may pick up in the middle of their machine's greeting.
            () if greets || listener > voicemail => Self::Listener,
            () if last(NO_MAILBOX).is_some() => Self::NoMailbox,
            () if voicemail.is_some() => Self::Voicemail,
            () if text.trim_end().ends_with('?') => Self::Listener,
            () if last(ABSENCE).is_some() => Self::Absence,
            () => Self::None,
        }
    }
}

pub(super) fn is_only_hello(text: &str) -> bool {
    let words = unaccented_words(text);
    let greets = |word: &String| HELLOS.contains(&word.as_str()) || word == "hi";
    !words.is_empty() && words.iter().all(greets)
}

fn unaccented_words(text: &str) -> Vec<String> {
    plain_words(&text.to_lowercase().chars().map(unaccented).collect::<String>())
}

fn unaccented(letter: char) -> char {
    "áéíóúñ".chars().zip("aeioun".chars()).find(|(accented, _)| *accented == letter).map_or(letter, |(_, plain)| plain)
}
