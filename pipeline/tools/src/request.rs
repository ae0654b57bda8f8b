//! HTTP tools as an agent file describes them.

use serde_json::Value;

use crate::{Branch, Hidden, Path, Picking, Statement, Template};

/// One part of an HTTP tool's work. The last one's rows are the tool's.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// What later steps call its rows.
    pub id: Option<String>,
    /// It runs only if the earlier step of this id has rows.
    pub only_if: Option<String>,
    /// If it gives no rows, the tool ends with this result.
    pub on_empty: Option<Branch>,
    /// It may change something.
    pub writes: bool,
    /// The fields of its rows, unless they are kept whole.
    pub columns: Option<Vec<String>>,
    /// What it does.
    pub work: Work,
}

/// What a step does.
#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    /// Sends a request.
    Request(Box<Request>),
    /// Selects from the rows of earlier steps.
    Select(Statement),
}

impl Step {
    pub(crate) fn request(&self) -> Option<&Request> {
        match &self.work {
            Work::Request(request) => Some(request),
            Work::Select(_) => None,
        }
    }
}

/// An HTTP request, with places for arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// In capitals.
    pub method: String,
    /// Its places all lie after the host.
    pub url: Template,
    /// Added to the URL's query.
    pub query: Vec<(String, Template)>,
    /// Its headers.
    pub headers: Vec<(String, Template)>,
    /// Its body.
    pub body: Body,
    /// What is kept of the reply.
    pub picking: Picking,
    /// The text that these places must hold, in a reply that comes from the service and not from something before it.
    pub expect: Vec<(Path, String)>,
    /// How a read's further pages are found.
    pub pages: Option<Pages>,
    /// A key of [`Toolset::grants`](crate::Toolset::grants).
    pub grant: Option<String>,
}

/// A request's body.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// There is none.
    None,
    /// JSON, whose strings are templates.
    Json(Hidden<Value>),
    /// `application/x-www-form-urlencoded`.
    Form(Vec<(String, Template)>),
}

/// How a read's further pages are found.
#[derive(Clone, Debug, PartialEq)]
pub struct Pages {
    /// Where a reply has its link or cursor. `None` is the `Link` header.
    pub next: Option<Path>,
    /// The name in the query that takes the cursor. With none, `next` is a link.
    pub query: Option<String>,
    /// A result with more pages is an error.
    pub most: u32,
}

/// OAuth2 client credentials.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    /// The token endpoint.
    pub url: Hidden<String>,
    /// Who we are to it.
    pub client_id: String,
    /// The proof of that.
    pub client_secret: Hidden<String>,
    /// The two go in the form, not in a Basic header.
    pub in_form: bool,
    /// More for the form, such as the scope.
    pub form: Hidden<Vec<(String, String)>>,
}
