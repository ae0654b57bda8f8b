//! Fits a conversation and its tools' results to a budget, and keeps the beginning that providers have cached.

use std::collections::HashSet;

use antiphon_providers::{ChatRequest, Role, ToolRound};

use crate::tokens::{self, Estimate};

const REPEATED: &str = r#"{"result":"the same as that of the earlier call with these arguments"}"#;
const LEFT_OUT: &str = r#"{"result":"left out to save room"}"#;

/// Whether anything was changed. A call always keeps a result, since providers refuse one that has none. The
/// caller's last words and the latest results always stay.
pub(crate) fn compact(request: &mut ChatRequest, estimate: &mut Estimate, budget: u32) -> bool {
    let before = estimate.total();
    let repeated = drop_repeats(&mut request.rounds);
    estimate.rounds = tokens::rounds(&request.rounds);
    // The results make room first: they last for one reply, and a cut in the history would cost the cached prefix.
    let first = usize::from(request.messages.first().is_some_and(|message| message.role == Role::System));
    let (said, costs) = (&request.messages[first..], &estimate.messages[first..]);
    let roles: Vec<_> = said.iter().map(|message| message.role).collect();
    let history: u32 = costs[cut(&roles, costs, budget, budget)..].iter().sum();
    let older = request.rounds.len().saturating_sub(1);
    for (call, result) in request.rounds[..older].iter_mut().flat_map(|round| &mut round.calls) {
        let saved = tokens::text(result).saturating_sub(tokens::text(LEFT_OUT));
        if history + estimate.rounds > budget && saved > 0 && !repeated.contains(&call.name) {
            (*result, estimate.rounds) = (LEFT_OUT.into(), estimate.rounds - saved);
        }
    }
    let dropped = first..first + cut(&roles, costs, budget, budget.saturating_sub(estimate.rounds));
    request.messages.drain(dropped.clone());
    estimate.messages.drain(dropped);
    estimate.total() < before
}

/// How many messages must go for the rest to fit in `room`.
///
/// The places where a cut may fall are half a budget apart, and are counted from the start of the call. So a cut stays
/// where it is while the conversation grows, and the prefix changes once for each half budget of talk.
fn cut(roles: &[Role], costs: &[u32], budget: u32, room: u32) -> usize {
    let (mut left, mut since_place, mut last_turn) = (costs.iter().sum::<u32>(), 0, 0);
    let mut first_that_fits = None;
    for (at, (&role, &cost)) in roles.iter().zip(costs).enumerate() {
        if at == 0 || role == Role::User {
            if at == 0 || since_place >= budget / 2 {
                if left <= room {
                    return at;
                }
                since_place = 0;
            }
            first_that_fits = first_that_fits.or((left <= room).then_some(at));
            last_turn = at;
        }
        (left, since_place) = (left - cost, since_place + cost);
    }
    first_that_fits.unwrap_or(last_turn)
}

/// The later copy goes, so what was sent before stays as it was. Returns the tools whose first copy must now stay.
fn drop_repeats(rounds: &mut [ToolRound]) -> Vec<String> {
    let (mut seen, mut repeated) = (HashSet::new(), Vec::new());
    for (call, result) in rounds.iter_mut().flat_map(|round| &mut round.calls) {
        if result.len() > REPEATED.len() && !seen.insert((call.name.clone(), call.arguments.clone(), result.clone())) {
            *result = REPEATED.into();
            repeated.push(call.name.clone());
        }
    }
    repeated
}
