//! Why a command stops, and with which exit status.

use std::process::ExitCode;

use antiphon_agent::AgentFileError;
use antiphon_runtime::ProviderError;
use antiphon_telephony::BindError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A flag or an agent file is wrong: status 2.
    #[error("{0}")]
    Usage(String),
    /// Something else: status 1.
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let (status, cause) = match self {
            Self::Usage(cause) => (2, cause),
            Self::Other(cause) => (1, cause),
        };
        crate::telemetry::complain(tracing::Level::ERROR, &cause);
        ExitCode::from(status)
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

impl From<AgentFileError> for Failure {
    fn from(error: AgentFileError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<BindError> for Failure {
    fn from(error: BindError) -> Self {
        Self::Other(error.to_string())
    }
}
