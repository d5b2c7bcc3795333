//! What a program that came over the network may reach: one folder, some hosts, and some secrets.
//!
//! The checks run when the program is deployed. A source or sink that is not [trusted](super::Connector::trusted) must
//! make them again whenever it opens something, since files, links and the server's flags change.

use std::path::{Component, Path, PathBuf};

use axum::http::Uri;

use super::{Connector, Secret};
use crate::diagnostic::Diagnostic;

/// The start of the names of the environment variables that any program may use.
const SECRET_PREFIX: &str = "WEIR_SECRET_";

/// The options of sources and sinks that name hosts, as URLs or as `HOST:PORT` with commas between.
const HOST_KEYS: [&str; 5] = ["endpoint", "url", "bootstrap", "broker", "host"];

/// What the operator has allowed.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The folder, and the state folder, which is never allowed.
    folders: Option<(PathBuf, PathBuf)>,
    hosts: Vec<String>,
}

impl Access {
    /// Allows the files in `folder` that are not in `state`, and `hosts`, each a `HOST` or a `HOST:PORT`.
    pub fn new(folder: Option<&Path>, state: &Path, hosts: Vec<String>) -> Result<Access, Diagnostic> {
        let folders = folder.map(|folder| Ok::<_, Diagnostic>((resolve(folder)?, resolve(state)?))).transpose()?;
        Ok(Access { folders, hosts })
    }

    /// The file that `path` means, if it is allowed. A relative path starts in the allowed folder.
    pub fn file(&self, path: &Path) -> Result<PathBuf, Diagnostic> {
        let refusal = || {
            Diagnostic::error(format!("a program that is sent to the server may not use the file {}", path.display()))
                .hint("start the server with --allow-folder, and name a file in that folder")
        };
        let (folder, state) = self.folders.as_ref().ok_or_else(refusal)?;
        let file = resolve(&folder.join(path)).ok();
        file.filter(|file| file.starts_with(folder) && !file.starts_with(state)).ok_or_else(refusal)
    }

    /// Whether the host of a URL, or a `HOST:PORT`, is allowed.
    pub fn host(&self, address: &str) -> Result<(), Diagnostic> {
        let uri = address.trim().parse::<Uri>().ok();
        let Some((uri, host)) = uri.as_ref().and_then(|uri| Some((uri, uri.host()?))) else {
            return Err(Diagnostic::error(format!("`{address}` names no host")));
        };
        let usual_port =
            [("http", 80), ("https", 443)].into_iter().find(|(scheme, _)| uri.scheme_str() == Some(scheme));
        let port = uri.port_u16().or(usual_port.map(|(_, port)| port));
        let with_port = port.map_or(host.into(), |port| format!("{host}:{port}"));
        if self
            .hosts
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(host) || allowed.eq_ignore_ascii_case(&with_port))
        {
            return Ok(());
        }
        Err(Diagnostic::error(format!("a program that is sent to the server may not connect to {with_port}"))
            .hint(format!("start the server with --allow-host {with_port}")))
    }

    /// The value of an environment variable. Only a `trusted` program may read any that it likes.
    pub fn secret(name: &str, trusted: bool) -> Result<Secret, Diagnostic> {
        if !trusted && !name.starts_with(SECRET_PREFIX) {
            return Err(Diagnostic::error(format!("a program that is sent to the server may not read `{name}`"))
                .hint(format!("it may read the environment variables whose names start with {SECRET_PREFIX}")));
        }
        std::env::var(name).map(Secret).map_err(|_| Diagnostic::error(format!("the environment has no `{name}`")))
    }

    /// Checks the file and the hosts that a source or sink names.
    pub fn check(&self, connector: &Connector) -> Result<(), Diagnostic> {
        let options = &connector.options;
        let fixed = |key: &str| match (options.get(key), options.text(key)) {
            (Some(_), None) => {
                Err(Diagnostic::error(format!("`{key}` of {} cannot follow a variable", connector.stream)))
            }
            (_, text) => Ok(text),
        };
        // The path may have come from a pattern, so naming it would tell what a forbidden folder holds.
        let message = format!("the file of {} is not in the folder that programs may use", connector.stream);
        fixed("path")?
            .map(|path| self.file(Path::new(&path)))
            .transpose()
            .map_err(|it| Diagnostic { message, ..it })?;
        // The endpoint of a source is a route of this server.
        for key in HOST_KEYS.into_iter().filter(|&key| connector.is_sink || key != "endpoint") {
            match fixed(key)? {
                Some(url) if url.contains("://") && key != "bootstrap" => self.host(&url)?,
                Some(hosts) => hosts.split(',').try_for_each(|host| self.host(host))?,
                None => {}
            }
        }
        Ok(())
    }
}

/// The absolute path without links, of something that need not exist yet.
fn resolve(path: &Path) -> Result<PathBuf, Diagnostic> {
    let resolved = std::path::absolute(path).and_then(|path| {
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(&path);
        let new = path.strip_prefix(existing).map_err(std::io::Error::other)?;
        match new.components().all(|part| matches!(part, Component::Normal(_))) {
            true => Ok(existing.canonicalize()?.components().chain(new.components()).collect()),
            false => Err(std::io::ErrorKind::NotFound.into()),
        }
    });
    resolved.map_err(|error| Diagnostic::error(format!("{}: {error}", path.display())))
}
