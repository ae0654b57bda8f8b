import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** From Debian's asterisk-core-sounds-en-wav. */
const SOUNDS = process.env.ASTERISK_SOUNDS ?? "/usr/share/asterisk/sounds/en_US_f_Allison";

/**
 * Writes a WAV to play as a microphone, which is removed when the process exits.
 * @param {string[]} files 16-bit WAVs of one format. @param {number} beforeS Silence first. @param {number} gapS Silence after each.
 */
export function joinRecordings(files, beforeS, gapS) {
  const recordings = files.map((file) => readFileSync(file));
  const body = (/** @type {Buffer} */ recording) => recording.indexOf("data") + 8;
  const [first] = recordings;
  if (!first) throw new Error("there are no recordings to play");
  const silence = (/** @type {number} */ seconds) => Buffer.alloc(Math.round(seconds) * first.readUInt32LE(28));
  const sounds = recordings.flatMap((recording) => [recording.subarray(body(recording)), silence(gapS)]);
  const wav = Buffer.concat([first.subarray(0, body(first)), silence(beforeS), ...sounds]);
  wav.writeUInt32LE(wav.length - 8, 4);
  wav.writeUInt32LE(wav.length - body(first), body(first) - 4);

  const folder = mkdtempSync(join(tmpdir(), "antiphon-microphone-"));
  process.once("exit", () => rmSync(folder, { recursive: true }));
  const file = join(folder, "microphone.wav");
  writeFileSync(file, wav);
  return { file, seconds: (wav.length - body(first)) / first.readUInt32LE(28) };
}

/** One recorded prompt between two silences. @param {string} prompt @param {number} beforeS @param {number} afterS */
export function speech(prompt, beforeS, afterS) {
  return joinRecordings([join(SOUNDS, `${prompt}.wav`)], beforeS, afterS).file;
}
