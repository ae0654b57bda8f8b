import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const BINARY = process.env.ANTIPHON ?? fileURLToPath(new URL("../../../target/release/antiphon", import.meta.url));
/** The first start downloads the models. */
const START_LIMIT_MS = 600_000;
export const PATIENCE_MS = 90_000;

/** Timeouts are long, so that a slow machine answers late and not with an apology. */
const SMALLEST_MODELS = `
[stt]
model = "openai/whisper-tiny"
timeout = "60s"
[llm]
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
max_tokens = 12
timeout = "60s"
[tts]
timeout = "60s"
[idle]
after = "10m"
`;

/**
 * Polls until `read` gives something.
 * @template T
 * @param {string} what @param {() => T | Promise<T>} read
 */
export async function until(what, read, limit = PATIENCE_MS) {
  for (const deadline = Date.now() + limit; Date.now() < deadline; await sleep(100)) {
    const value = await read();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** @param {string} name */
export const example = (name) => new URL(`../../../examples/${name}/agent.toml`, import.meta.url);

/** The developer's own token and ICE servers must not reach a test. */
function environment() {
  const inherited = Object.entries(process.env).filter(([name]) => !/^ANTIPHON_(TOKEN|ICE_SERVER|JAEGER)$/.test(name));
  return { ...Object.fromEntries(inherited), OTEL_SDK_DISABLED: "true" };
}

/** Runs a command to its end. @param {string[]} command */
export async function antiphon(command, input = "") {
  const child = spawn(BINARY, command, { env: environment(), timeout: START_LIMIT_MS });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  // A command that fails early never reads it.
  child.stdin.on("error", () => {}).end(input);
  const [status] = await once(child, "close");
  return { status, output };
}

/**
 * Starts the real server on embedded models.
 * @param {Record<string, string | URL>} agents By name: an agent's file, or the top-level keys of one.
 * @param {string[]} [flags]
 */
export async function serve(agents, flags = []) {
  const folder = await mkdtemp(join(tmpdir(), "antiphon-web-"));
  const files = [];
  for (const [name, keys] of Object.entries(agents)) {
    const file = keys instanceof URL ? fileURLToPath(keys) : join(folder, `${name}.toml`);
    files.push(file);
    if (keys instanceof URL) continue;
    await writeFile(file, `name = "${name}"\nprompt = "Be brief."\nacknowledgements = []\n${keys}\n${SMALLEST_MODELS}`);
  }
  const ports = ["--sip", "127.0.0.1:0", "--http", "127.0.0.1:0"];
  const data = join(folder, "data");
  // Voicing the clinic's sentences takes a minute, so every test keeps them in one folder, as the Rust tests do.
  const phrases = join(dirname(BINARY), "phrases");
  await Promise.all([data, phrases].map((path) => mkdir(path, { recursive: true })));
  await symlink(phrases, join(data, "phrases"));
  const child = spawn(BINARY, ["serve", ...files, ...ports, "--data", data, ...flags], { env: environment() });
  await once(child, "spawn");
  const exited = once(child, "exit");
  process.once("exit", () => child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));

  const ready = async () => {
    if (child.exitCode !== null) throw new Error(`the server exited:\n${output}`);
    const url = /^HTTP +(\S+)\s/m.exec(output)?.[1];
    return url && (await fetch(`${url}/readyz`)).ok ? url : undefined;
  };
  const url = await until("the server", ready, START_LIMIT_MS);
  /** Newest first. @returns {Promise<import("../../public/antiphon.js").CallRecord[]>} */
  const calls = async () => (await (await fetch(`${url}/api/calls`)).json()).calls;
  const newestCall = () => until("a call", async () => (await calls())[0]);
  return {
    url,
    data,
    sip: /^SIP +sip:(\S+)/m.exec(output)?.[1],
    webrtc: /^RTC +(\S+)/m.exec(output)?.[1],
    calls,
    newestCall,
    /** The newest call, once it has ended. */
    endedCall: () => until("the call to end", () => newestCall().then((call) => (call.ended_at ? call : undefined))),
    async stop() {
      child.kill("SIGKILL");
      await exited;
      await rm(folder, { recursive: true, force: true });
    },
  };
}
