/** The six stages in order: the span's name, a label, and a CSS class for its colour. */
export const STAGES = [
  { span: "vad.silence", label: "End of turn", key: "vad" },
  { span: "stt.finalize", label: "Transcript", key: "stt" },
  { span: "llm.dispatch", label: "Request", key: "dispatch" },
  { span: "llm.ttft", label: "First token", key: "ttft" },
  { span: "tts.chunk", label: "First audio", key: "tts" },
  { span: "rtp.packetize", label: "First packet", key: "rtp" },
];

/** What each verdict on a turn means. @type {Record<string, string>} */
export const VERDICTS = {
  met: "The answer began within the budget",
  covered: "Only an acknowledgement began within the budget",
  held: "The caller sounded unfinished, so the agent waited",
  missed: "No sound began within the budget",
};

/** @type {Record<string, string>} */
const FAULTS = {
  caller: "the caller's pause",
  own_stage: "this server",
  prompt_size: "the prompt's size",
  network: "the network",
  vendor: "the vendor",
  tool: "a tool",
};

/** Who is to blame for a late turn. @param {string} fault */
export const faultName = (fault) => FAULTS[fault] ?? fault;

/** What each source of a reply is called. @type {Record<string, string>} */
export const SOURCES = {
  rule: "Rule",
  flow: "Flow",
  cache: "Stored answer",
  llm: "LLM",
  fallback: "Fallback",
};

/** What was done at a ceiling, where its name in the API does not say. @type {Record<string, string>} */
export const ACTIONS = {
  committed: "ended at the ceiling",
  recorded: "late",
  counted: "late",
  raced: "raced the standby",
};

/** A timer that fires at the ceiling is a moment past it, and is not late. @param {number} ms @param {number} ceiling */
export const isLate = (ms, ceiling) => ms > ceiling * 1.01;
