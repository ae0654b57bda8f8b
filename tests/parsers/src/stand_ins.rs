//! What the files that are compiled in by path name in their own crates, with only as much as they use.

pub struct CallRecord {
    pub direction: String,
    pub from: String,
    pub to: String,
    pub values: serde_json::Map<String, serde_json::Value>,
}

pub(crate) mod arguments {
    pub const LOCAL_TIME: &str = "%Y-%m-%dT%H:%M";

    pub fn as_text(value: &serde_json::Value) -> Option<String> {
        value.as_str().map(String::from)
    }
}

pub(crate) mod bench {
    /// No file that an input names is opened.
    pub struct Recording;

    impl Recording {
        pub fn read(_: &std::path::Path) -> Result<Self, String> {
            Ok(Self)
        }
    }
}

pub(crate) mod response {
    pub struct Response;

    pub trait IntoResponse: Sized {
        fn into_response(self) -> Response {
            Response
        }
    }

    impl<Headers> IntoResponse for (Headers, String) {}
}
