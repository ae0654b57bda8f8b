//! The limit on open files, which many systems start at 1,024: less than 200 calls need.

use antiphon_agent::AgentFile;
use nix::sys::resource::{Resource, getrlimit};

/// Listeners, databases, webhooks and the API's clients.
const BESIDE_CALLS: u64 = 256;

/// RTP, RTCP, each provider and its files. On HTTP/1 an LLM has a second connection, for the next attempt.
fn of_a_call(file: &AgentFile) -> u64 {
    let [stt, llm, tts] = [file.stt.standbys.len(), file.llm.standbys.len(), file.tts.standbys.len()].map(|it| it + 1);
    (2 + stt + 2 * llm + tts) as u64 + u64::from(file.record) + u64::from(file.replay)
}

/// Warns if it is too low. The soft limit has been raised already, as far as the hard limit allows.
pub(super) fn check_limit(files: &[AgentFile], max_calls: u32) {
    let Some(each_call) = files.iter().map(of_a_call).max() else { return };
    let needed = u64::from(max_calls) * each_call + BESIDE_CALLS;
    if let Ok((limit, _)) = getrlimit(Resource::RLIMIT_NOFILE)
        && limit < needed
    {
        tracing::warn!(
            "this process may open {limit} files, enough for about {} calls, and --max-calls {max_calls} needs \
             {needed}; raise the hard limit (ulimit -Hn, or LimitNOFILE in systemd)",
            limit.saturating_sub(BESIDE_CALLS) / each_call
        );
    }
}
