use std::fmt;
use std::time::Duration;

use crate::Json;

/// What a handler returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a handler did not finish. Its effects are discarded.
///
/// `?` turns any standard error into [`Error::Failed`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The host tries again later, and gives up after `maxAttempts`.
    Failed(String),
    /// No retry can fix the error. A message becomes a dead letter at once.
    Permanent(String),
    /// The host calls the handler again after this delay. This does not count as a failure.
    RetryAfter(Duration),
    /// In a hook, cancels the send or blocks the call with this reason. In any other handler it is
    /// a failure.
    Refused(String),
}

// This conversion is the reason that Error is not a standard error itself.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Error::Failed(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Failed(why) | Error::Permanent(why) | Error::Refused(why) => f.write_str(why),
            Error::RetryAfter(delay) => write!(f, "retry after {} ms", millis(*delay)),
        }
    }
}

/// The error of an operation that the host refused.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// The reason code, such as `MACP_ERR_FORBIDDEN`.
    pub code: String,
    /// A description of the cause, for people.
    pub message: String,
    /// The ids and names involved, such as `field` or `grant`.
    pub metadata: Json,
}

impl Refusal {
    /// Makes a refusal with no metadata, such as for a stub in a test.
    pub fn new(code: &str, message: &str) -> Self {
        Refusal {
            code: code.into(),
            message: message.into(),
            metadata: Json::Null,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for Refusal {}

/// The error for text that is not valid JSON or base64.
#[derive(Clone, Debug, PartialEq)]
pub struct ParseError {
    pub(crate) problem: &'static str,
    pub(crate) offset: usize,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at byte {}", self.problem, self.offset)
    }
}

impl std::error::Error for ParseError {}

/// Converts a delay to milliseconds, capped at the host's limit of 100 years.
pub(crate) fn millis(delay: Duration) -> u64 {
    delay.as_millis().min(3_155_760_000_000) as u64
}
