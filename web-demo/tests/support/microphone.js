import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** From Debian's asterisk-core-sounds-en-wav: 8 kHz, 16-bit, mono. */
const SOUNDS = process.env.ASTERISK_SOUNDS ?? "/usr/share/asterisk/sounds/en_US_f_Allison";
const BYTES_A_SECOND = 16_000;

/**
 * Writes a WAV of one recorded prompt between two silences.
 * @param {import("node:test").TestContext} t @param {string} prompt @param {number} beforeS @param {number} afterS
 */
export async function speech(t, prompt, beforeS, afterS) {
  const recording = await readFile(join(SOUNDS, `${prompt}.wav`));
  const start = recording.indexOf("data") + 8;
  const [before, after] = [Buffer.alloc(beforeS * BYTES_A_SECOND), Buffer.alloc(afterS * BYTES_A_SECOND)];
  const wav = Buffer.concat([recording.subarray(0, start), before, recording.subarray(start), after]);
  wav.writeUInt32LE(wav.length - 8, 4);
  wav.writeUInt32LE(wav.length - start, start - 4);

  const folder = await mkdtemp(join(tmpdir(), "antiphon-microphone-"));
  t.after(() => rm(folder, { recursive: true }));
  const file = join(folder, "microphone.wav");
  await writeFile(file, wav);
  return file;
}
