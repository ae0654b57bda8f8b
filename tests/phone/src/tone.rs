//! A tone that shows whether sound gets through.

use audio_codec::Encoder;
use audio_codec::g722::{G722Decoder, G722Encoder};

use crate::{Phone, mu_law, to_mu_law};

/// `frames` times 20 ms of 500 Hz.
pub fn tone(rate: u32, frames: u32) -> Vec<i16> {
    (0..rate / 50 * frames)
        .map(|n| ((n as f32 * 500.0 / rate as f32 * std::f32::consts::TAU).sin() * 8000.0) as i16)
        .collect()
}

/// Whether 20 ms of samples are the tone, by their loudness and by how often they cross zero.
pub fn is_tone(samples: &[i16]) -> bool {
    let crossings = samples.windows(2).filter(|pair| (pair[0] < 0) != (pair[1] < 0)).count();
    (18..=22).contains(&crossings) && (5000..11_000).contains(samples.iter().max().unwrap())
}

/// The next G.722 of a stream of 16 kHz samples.
pub fn to_g722(encoder: &mut G722Encoder, samples: &[i16]) -> Vec<u8> {
    let mut payload = vec![0; samples.len() / 2];
    encoder.encode_into(samples, &mut payload).unwrap();
    payload
}

impl Phone {
    /// Reads RTP until a packet of this type decodes to the tone.
    pub async fn hear_tone(&self, payload_type: u8) {
        let mut opus = opus::Decoder::new(16_000, opus::Channels::Mono).unwrap();
        let mut g722 = G722Decoder::new();
        for _ in 0..1000 {
            let packet = self.hear().await;
            let mut samples = vec![0; 320];
            match packet.payload_type {
                other if other != payload_type => continue,
                0 => samples = packet.payload.iter().map(|&code| mu_law(code)).collect(),
                9 => assert_eq!(g722.decode_frame_into(&packet.payload, &mut samples).unwrap(), 320),
                _ => assert_eq!(opus.decode(&packet.payload, &mut samples, false).unwrap(), 320),
            }
            if is_tone(&samples) {
                return;
            }
        }
        panic!("the tone never came");
    }

    /// Sends 200 ms of the tone, in PCMU, G.722 or else in Opus.
    pub async fn speak_tone(&mut self, payload_type: u8) {
        let mut opus = opus::Encoder::new(16_000, opus::Channels::Mono, opus::Application::Voip).unwrap();
        let (narrow, wide) = (to_mu_law(&tone(8000, 1)), tone(16_000, 1));
        let mut g722 = G722Encoder::new();
        for _ in 0..10 {
            match payload_type {
                0 => self.speak(0, &narrow, 160).await,
                9 => self.speak(9, &to_g722(&mut g722, &wide), 160).await,
                _ => self.speak(payload_type, &opus.encode_vec(&wide, 400).unwrap(), 960).await,
            }
        }
    }
}
