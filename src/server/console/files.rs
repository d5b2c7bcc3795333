//! The files of the page.

use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};

use crate::server::{Reason, Refusal};

/// The page may run its own files and call its own server. No string can become markup or script in it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

/// The name and the text of each file.
const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "main.js"
    "style/base.css" "style/layout.css" "style/parts.css"
    "lib/api.js" "lib/dom.js" "lib/format.js" "lib/live.js" "lib/route.js"
    "parts/browser.js" "parts/change.js" "parts/chart.js" "parts/code.js" "parts/graph.js" "parts/history.js"
    "parts/paging.js" "parts/preview.js" "parts/rows.js" "parts/token.js"
    "views/apps.js" "views/connections.js" "views/editor.js" "views/pumps.js" "views/rejected.js" "views/tail.js"
    "views/variables.js"
};

fn find(path: &str) -> Option<&'static (&'static str, &'static str)> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix("/console/")? };
    FILES.iter().find(|(known, _)| *known == name)
}

/// Whether a path is that of a file of the page. The files hold no data, so they need no token.
pub(in crate::server) fn is_file(path: &str) -> bool {
    find(path).is_some()
}

pub(super) async fn serve(uri: Uri) -> Result<Response, Refusal> {
    let (name, text) = find(uri.path()).ok_or_else(|| Reason::Unknown.because("the console has no such file"))?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, *text).into_response())
}
