//! Places calls: checks what is asked for against the agent's file, and dials it by SIP.

use std::collections::BTreeMap;

use antiphon_agent::{AgentFile, CallTarget};
use antiphon_audio::Line;
use antiphon_runtime::{CallInfo, Dial, DialFailure, DialRequest, Dialling, Direction, Node, sendable_keys};
use antiphon_telephony::{CallOut, DialError, Dialer};

const LONGEST_VARIABLE: usize = 1_000;

/// Why a call is not placed.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotAllowed(String),
    #[error("{0}")]
    BadInput(String),
}

/// A call that the agent's file allows, and that has not begun to ring.
pub struct Order {
    info: CallInfo,
    dialling: Dialling,
}

impl Order {
    pub fn check(
        node: &Node,
        file: &AgentFile,
        to: &str,
        variables: BTreeMap<String, String>,
        keys: &str,
    ) -> Result<Self, Refusal> {
        let advice = "`to` must be a number like +15555550100, an extension, or an address like sip:amy@pbx.example";
        let target = CallTarget::parse(to).ok_or_else(|| Refusal::BadInput(advice.into()))?;
        let (settings, agent) = (&file.calls_out, &file.name);
        if !settings.allows(&target) {
            return Err(Refusal::NotAllowed(format!("{agent} may not call {target}; see [calls_out] in its file")));
        }
        check_variables(file, &variables).map_err(Refusal::BadInput)?;
        let keys = sendable_keys(keys).map_err(Refusal::BadInput)?;
        let (trunk, caller_id) = (settings.trunk.clone(), settings.caller_id.clone());
        let (tenant, headers, ring) = (file.tenant.clone(), Vec::new(), settings.ring);
        let request = DialRequest { target: target.to_string(), trunk, tenant, caller_id, headers, ring };
        let dialler = node.dialler().ok_or_else(|| Refusal::NotAllowed("this server places no calls".into()))?;
        let dialling = dialler.prepare(request).map_err(Refusal::BadInput)?;
        let info = CallInfo {
            direction: Direction::Out,
            sip_call_id: Some(dialling.call_id.clone()),
            from: dialling.from.clone(),
            to: target.to_string(),
            variables,
            keys,
            ..CallInfo::default()
        };
        Ok(Self { info, dialling })
    }

    pub fn info(&self) -> CallInfo {
        self.info.clone()
    }

    /// Rings, and gives the line or the call's end cause.
    pub async fn dial(self) -> Result<Line, &'static str> {
        self.dialling.connect.await.map_err(DialFailure::name)
    }
}

/// A misspelt name would leave its default to be read out to a patient.
fn check_variables(file: &AgentFile, variables: &BTreeMap<String, String>) -> Result<(), String> {
    variables.iter().try_for_each(|(name, value)| {
        if !file.script.vars.contains_key(name) {
            Err(format!("the variable {name:?} is not among the [vars] of {}", file.name))
        } else if value.chars().count() > LONGEST_VARIABLE {
            Err(format!("the variable {name:?} may be {LONGEST_VARIABLE} characters at most"))
        } else {
            Ok(())
        }
    })
}

/// Has the node's calls out, and its bridged transfers, dialled by this SIP listener.
pub fn connect(node: &Node, dialer: Dialer) {
    node.dial_with(BySip(dialer));
}

struct BySip(Dialer);

impl Dial for BySip {
    fn prepare(&self, request: DialRequest) -> Result<Dialling, String> {
        let DialRequest { target, trunk, tenant, caller_id, headers, ring } = request;
        let call = CallOut { target, trunk, tenant, caller_id, headers, ring_timeout: ring };
        let call = self.0.prepare(call).map_err(|error| error.to_string())?;
        let (call_id, from) = (call.call_id.clone(), call.from.clone());
        Ok(Dialling { call_id, from, connect: Box::pin(async move { call.connect().await.map_err(failure) }) })
    }
}

fn failure(error: DialError) -> DialFailure {
    match error {
        DialError::Busy(..) => DialFailure::Busy,
        DialError::NoAnswer(..) => DialFailure::NoAnswer,
        // It may as well be the carrier refusing our account as a person declining.
        DialError::Refused(..) => {
            tracing::warn!("{error}");
            DialFailure::Refused
        }
        _ => {
            tracing::warn!("{error}");
            DialFailure::Unreachable
        }
    }
}
