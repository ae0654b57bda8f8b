// Calls an Antiphon agent from a web page. It imports nothing, so it can be copied as it is.
//
//   const call = new Call("https://voice.example.com/whip/assistant");
//   call.on("agent_words", ({ text }) => console.log(text));
//   await call.start();

/**
 * One stage of a turn. Times count from the caller's last speech sample.
 * @typedef {object} Stage
 * @property {number} start_ms
 * @property {number} duration_ms
 * @property {number} ceiling_ms
 * @property {string | null} action What was done at the ceiling.
 * @property {boolean} skipped
 * @property {string | null} provider
 * @property {string | null} model
 *
 * @typedef {object} Speculation
 * @property {number} attempts
 * @property {boolean} hit The attempt that played had begun before the commit.
 * @property {number} saved_ms
 * @property {number} wasted_tokens
 * @property {{start_ms: number, duration_ms: number, reason: string, tokens: number}[]} lost
 *
 * @typedef {object} ToolRun
 * @property {string} name
 * @property {string} result
 * @property {boolean} writes
 * @property {Record<string, unknown> | null} arguments The API gives these, and its rows. A caller gets neither.
 * @property {unknown[]} rows
 * @property {number | null} status
 * @property {string | null} detail
 * @property {boolean} cut
 * @property {number} start_ms
 * @property {number} duration_ms
 *
 * @typedef {object} Turn
 * @property {number} id
 * @property {number} offset_ms Its place in the recording.
 * @property {string} caller_text
 * @property {string} keys
 * @property {string} agent_text What was played.
 * @property {string} source What made the reply, such as `rule`, `flow`, `cache` or `llm`.
 * @property {string | null} [step] Where the flow stands, as `flow.step`.
 * @property {string | null} [outcome] What the call has achieved.
 * @property {string | null} flow
 * @property {string | null} asked The step that the caller was answering.
 * @property {unknown} understood
 * @property {{topic: string, score: number}[]} scores
 * @property {string | null} language
 * @property {string | null} target
 * @property {string | null} target_uri
 * @property {string | null} keys_sent
 * @property {unknown[]} llm_requests
 * @property {ToolRun[]} [tools]
 * @property {boolean} interrupted
 * @property {boolean} finished False while the reply is playing.
 * @property {number | null} latency_ms To the first sound.
 * @property {number | null} answer_ms To the real answer.
 * @property {string | null} budget `met`, `covered`, `held` or `missed`.
 * @property {number} budget_ms
 * @property {string | null} explanation Why it was not met.
 * @property {string | null} fault Whose fault that was.
 * @property {string | null} trace_id
 * @property {Speculation | null} speculation
 * @property {Record<string, Stage>} stages By span name.
 *
 * @typedef {object} CallRecord
 * @property {string} id
 * @property {string} tenant
 * @property {string} agent
 * @property {string} transport
 * @property {string} direction `in` or `out`.
 * @property {string} from
 * @property {string} to
 * @property {string | null} agent_hash
 * @property {string | null} outcome
 * @property {string | null} gave_up_at
 * @property {string | null} answered_by
 * @property {Record<string, unknown>} values
 * @property {Record<string, string>} variables
 * @property {{target: string, name: string | null, method: string, result: string | null}[]} transfers
 * @property {string[]} messages
 * @property {string | null} [node] The node that carries it, in a cluster.
 * @property {string} started_at
 * @property {string | null} ended_at
 * @property {string | null} end_cause
 * @property {string | null} trace_id
 * @property {boolean} recorded
 * @property {{codec: string, packets_received: number, packets_lost: number, jitter_ms: number,
 *   round_trip_ms: number | null, far_loss: number | null, encryption: string | null} | null} media
 * @property {Turn[]} turns
 *
 * @typedef {{type: "call", call: CallRecord}
 *   | {type: "caller_words", call_id: string, turn: number, text: string}
 *   | {type: "agent_words", call_id: string, turn: number, text: string}
 *   | {type: "discarded", call_id: string, turn: number}
 *   | {type: "turn", call_id: string, final: boolean, turn: Turn}
 *   | {type: "ended", call: CallRecord}} ServerEvent
 *
 * @typedef {ServerEvent
 *   | {type: "error", message: string}
 *   | {type: "audio_blocked"}
 *   | {type: "microphone_lost"}
 *   | {type: "closed", cause: "hung_up" | "ended" | "lost"}} CallEvent
 *
 * @typedef {object} CallOptions
 * @property {boolean | string | MediaStream} [microphone] A device id, a stream of your own, or `false` to type.
 * @property {string} [token] A token that may `call` or `write`. On a public page, use one that may only `call`.
 * @property {RTCIceServer[]} [iceServers]
 *
 * @typedef {"insecure_page" | "microphone_refused" | "microphone_missing" | "microphone_busy"
 *   | "unreachable" | "unauthorized" | "refused" | "no_media_path" | "cancelled"} CallErrorCode
 */

const SETUP_LIMIT_MS = 20_000;

/** Why a call did not start. Its message tells a visitor what to do. */
export class CallError extends Error {
  name = "CallError";

  /** @param {CallErrorCode} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** One call. Make another to call again. */
export class Call {
  /** What the caller says, once started. @type {MediaStream | null} */
  microphone = null;
  /** What the agent says. */
  voice = new MediaStream();
  /** Plays `voice`. After `audio_blocked`, call its `play()` from a click. */
  audio = new Audio();

  #url;
  #options;
  #connection;
  #channel;
  #events = new EventTarget();
  #closed = new AbortController();
  #connected = false;
  #muted = false;
  /** @type {URL | undefined} */
  #resource;

  /** @param {string | URL} url The agent's WHIP address. @param {CallOptions} [options] */
  constructor(url, options = {}) {
    this.#url = new URL(url, location.href);
    this.#options = options;
    this.#connection = new RTCPeerConnection({ iceServers: options.iceServers ?? [], bundlePolicy: "max-bundle" });
    this.#channel = this.#connection.createDataChannel("antiphon");
    this.#channel.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      this.#emit(event);
      if (event.type === "ended") this.#close("ended");
    };
    this.#channel.onclose = () => this.#close("lost");
    this.#connection.onconnectionstatechange = () => {
      if (this.#connection.connectionState === "failed") this.#close("lost");
    };
    this.#connection.ontrack = ({ track }) => this.voice.addTrack(track);
  }

  /**
   * @template {CallEvent["type"]} T
   * @param {T} type
   * @param {(event: Extract<CallEvent, {type: T}>) => void} listener
   */
  on(type, listener) {
    this.#events.addEventListener(type, (event) => listener(/** @type {CustomEvent} */ (event).detail));
    return this;
  }

  /** Resolves once the call is connected, or throws a {@link CallError}. Call it from a click, so that sound may play. */
  async start() {
    const { signal } = this.#closed;
    addEventListener("pagehide", () => this.hangUp(), { signal });
    try {
      this.microphone = await openMicrophone(this.#options.microphone ?? true);
      signal.throwIfAborted();
      this.muted = this.#muted;
      const [track] = this.microphone?.getAudioTracks() ?? [];
      track?.addEventListener("ended", () => this.#emit({ type: "microphone_lost" }), { signal });
      this.#connection.addTransceiver(track ?? "audio", { direction: track ? "sendrecv" : "recvonly" });
      // The server learns our address from our checks, so the offer need not wait for candidates.
      await this.#connection.setLocalDescription();
      await this.#connection.setRemoteDescription({ type: "answer", sdp: await this.#offer() });
      this.#play();
      await this.#opened();
      this.#connected = true;
    } catch (error) {
      const cancelled = signal.reason === "hung_up";
      this.#close("lost");
      this.#release();
      throw cancelled ? new CallError("cancelled", "The call was hung up before it connected.") : error;
    }
  }

  get muted() {
    return this.#muted;
  }

  set muted(muted) {
    this.#muted = muted;
    for (const track of this.microphone?.getAudioTracks() ?? []) track.enabled = !muted;
  }

  /** Presses `0` to `9`, `*` or `#`. False if the call is not connected. @param {string} key */
  press(key) {
    return this.#send({ type: "key", key });
  }

  /** Says up to 2,000 characters. False if the call is not connected. @param {string} text */
  type(text) {
    return this.#send({ type: "text", text });
  }

  hangUp() {
    this.#send({ type: "bye" });
    this.#close("hung_up");
  }

  async #offer() {
    const response = await fetch(this.#url, {
      method: "POST",
      headers: { "Content-Type": "application/sdp", ...this.#authorization() },
      body: this.#connection.localDescription?.sdp,
      signal: AbortSignal.timeout(SETUP_LIMIT_MS),
    }).catch(() => {
      const origin = this.#url.origin === location.origin ? "" : `, with --allow-origin ${location.origin}`;
      throw new CallError("unreachable", `${this.#url.host} did not answer. Check that it is running${origin}.`);
    });
    if (!response.ok) {
      const cause = (await response.json().catch(() => ({}))).error ?? `HTTP ${response.status}`;
      throw new CallError(response.status === 401 ? "unauthorized" : "refused", `The call was refused: ${cause}.`);
    }
    const resource = response.headers.get("Location");
    if (resource) this.#resource = new URL(resource, this.#url);
    this.#closed.signal.throwIfAborted();
    return response.text();
  }

  #opened() {
    const advice = adviceOnPath(this.#connection.remoteDescription?.sdp ?? "");
    return new Promise((resolve, reject) => {
      const fail = () => reject(new CallError("no_media_path", advice));
      this.#channel.onopen = resolve;
      this.#closed.signal.addEventListener("abort", fail);
      setTimeout(fail, SETUP_LIMIT_MS);
    });
  }

  #play() {
    this.audio.srcObject = this.voice;
    this.audio.play().catch((error) => {
      if (error.name === "NotAllowedError") this.#emit({ type: "audio_blocked" });
    });
  }

  /** @param {object} message */
  #send(message) {
    const open = this.#channel.readyState === "open" && !this.#closed.signal.aborted;
    if (open) this.#channel.send(JSON.stringify(message));
    return open;
  }

  /** @param {CallEvent} event */
  #emit(event) {
    this.#events.dispatchEvent(new CustomEvent(event.type, { detail: event }));
  }

  /** @returns {Record<string, string>} */
  #authorization() {
    return this.#options.token ? { Authorization: `Bearer ${this.#options.token}` } : {};
  }

  /** @param {"hung_up" | "ended" | "lost"} cause */
  #close(cause) {
    if (this.#closed.signal.aborted) return;
    this.#closed.abort(cause);
    if (cause === "ended") this.#resource = undefined;
    this.#release();
    if (this.#connected) this.#emit({ type: "closed", cause });
  }

  #release() {
    if (this.#resource) {
      // With `keepalive` it outlives a closing tab. If it fails, the server times the call out.
      fetch(this.#resource, { method: "DELETE", headers: this.#authorization(), keepalive: true }).catch(() => {});
    }
    this.#resource = undefined;
    this.#connection.close();
    this.audio.srcObject = null;
    for (const track of this.microphone?.getTracks() ?? []) track.stop();
  }
}

/** What to do when no candidate of the server's can be reached. @param {string} answer */
function adviceOnPath(answer) {
  const hosts = [...answer.matchAll(/^a=candidate:(?:\S+ ){4}(\S+)/gm)].map(([, host]) => host ?? "");
  if (!hosts.every((host) => /^(127\.|::1$)/.test(host))) {
    return "No audio path to the server was found. Its WebRTC port must be open, over UDP or TCP.";
  }
  const cure = "Start the server with --webrtc 0.0.0.0:8189";
  return navigator.userAgent.includes("Firefox/")
    ? `Firefox does not call a loopback address. ${cure}, or turn on media.peerconnection.ice.loopback in about:config.`
    : `The server takes audio only on its loopback address, which this browser did not reach. ${cure}.`;
}

/** @param {boolean | string | MediaStream} wanted */
async function openMicrophone(wanted) {
  if (wanted === false) return null;
  // A copy, so that muting and hanging up leave the owner's tracks alone.
  if (wanted instanceof MediaStream) return wanted.clone();
  if (!navigator.mediaDevices) {
    throw new CallError("insecure_page", "A microphone needs a secure page. Open this one over HTTPS or on localhost.");
  }
  const device = typeof wanted === "string" && wanted ? { deviceId: { exact: wanted } } : {};
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: { ...device, echoCancellation: true, channelCount: 1 } });
  } catch (error) {
    switch (/** @type {Error} */ (error).name) {
      case "NotAllowedError":
      case "SecurityError":
        throw new CallError(
          "microphone_refused",
          "The microphone is blocked. Allow it in the site settings beside the address bar, then call again.",
        );
      case "NotFoundError":
      case "OverconstrainedError":
        throw new CallError("microphone_missing", "No microphone was found. Plug one in, then call again.");
      default:
        throw new CallError("microphone_busy", "The microphone did not start. Close any program that is using it.");
    }
  }
}
