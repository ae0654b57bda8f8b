//! The limit on open files, which many systems start at 1,024: less than 200 calls need.

use nix::sys::resource::{Resource, getrlimit};

/// RTP, RTCP, three providers and a recording.
const EACH_CALL: u64 = 6;
/// Listeners, databases, webhooks and the API's clients.
const BESIDE_CALLS: u64 = 256;

/// Warns if it is too low. The soft limit has been raised already, as far as the hard limit allows.
pub(super) fn check_limit(max_calls: u32) {
    let needed = u64::from(max_calls) * EACH_CALL + BESIDE_CALLS;
    if let Ok((limit, _)) = getrlimit(Resource::RLIMIT_NOFILE)
        && limit < needed
    {
        tracing::warn!(
            "this process may open {limit} files, enough for about {} calls, and --max-calls {max_calls} needs \
             {needed}; raise the hard limit (ulimit -Hn, or LimitNOFILE in systemd)",
            limit.saturating_sub(BESIDE_CALLS) / EACH_CALL
        );
    }
}
