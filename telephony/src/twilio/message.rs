//! The messages that Twilio sends on a stream.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

const LONGEST_SID: usize = 64;

/// One message from Twilio.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TwilioMessage {
    /// The stream has begun.
    Start(TwilioStart),
    /// The caller's sound, in µ-law.
    Media(Vec<u8>),
    /// The caller pressed a key.
    Key(char),
    /// The sound before the mark of this name has been played, or cleared.
    Mark(String),
    /// The stream is over.
    Stop,
    /// Something that needs nothing done.
    Other,
}

/// What a stream is of. Each id is only letters and digits, so it is safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TwilioStart {
    /// The account's id.
    pub account: String,
    /// The call's id.
    pub call: String,
    /// The stream's id.
    pub stream: String,
    /// The TwiML's `<Parameter>`s.
    pub parameters: BTreeMap<String, String>,
}

impl TwilioMessage {
    /// Reads one. An error says what is wrong, and quotes none of it.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let message: Value = serde_json::from_str(text).map_err(|_| "a message is not JSON")?;
        let event = message["event"].as_str().ok_or("a message has no `event`")?;
        let body = &message[event];
        Ok(match event {
            "start" => Self::Start(TwilioStart::read(body, &message["streamSid"])?),
            "media" if body["track"] == "outbound" => Self::Other,
            "media" => {
                let sound = body["payload"].as_str().and_then(|text| STANDARD.decode(text).ok());
                Self::Media(sound.ok_or("a `media` message has no base64 `payload`")?)
            }
            "dtmf" => match body["digit"].as_str().map(str::as_bytes) {
                Some(&[key @ (b'0'..=b'9' | b'*' | b'#' | b'A'..=b'D')]) => Self::Key(key.into()),
                _ => return Err("a `dtmf` message has no `digit`"),
            },
            "mark" => Self::Mark(body["name"].as_str().ok_or("a `mark` message has no `name`")?.into()),
            "stop" => Self::Stop,
            _ => Self::Other,
        })
    }
}

impl TwilioStart {
    fn read(body: &Value, stream: &Value) -> Result<Self, &'static str> {
        let format = &body["mediaFormat"];
        if format["encoding"] != "audio/x-mulaw" || format["sampleRate"] != 8_000 || format["channels"] != 1 {
            return Err("the stream's `mediaFormat` is not one channel of audio/x-mulaw at 8000 Hz");
        }
        let is_sid =
            |text: &&str| (1..=LONGEST_SID).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric());
        let sid = |value: &Value| {
            value
                .as_str()
                .filter(is_sid)
                .map(String::from)
                .ok_or("`start` lacks `accountSid`, `callSid` or `streamSid`")
        };
        let parameters = body["customParameters"].as_object().into_iter().flatten();
        Ok(Self {
            account: sid(&body["accountSid"])?,
            call: sid(&body["callSid"])?,
            stream: sid(stream).or_else(|_| sid(&body["streamSid"]))?,
            parameters: parameters.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))).collect(),
        })
    }
}
