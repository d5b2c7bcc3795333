//! Loading and deploying Wisdom apps.

use std::path::Path;

use super::Host;
use crate::Error;
use crate::diagnostic::Diagnostic;
use crate::wisdom::{self, Compiled};

impl Host {
    /// Loads an app from a file. Without `@app`, it is named by the file's stem.
    pub(super) fn load_wisdom(&mut self, file: &str, text: &str) -> Result<(), Error> {
        let stem = Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file);
        let compiled = wisdom::compile(file, stem, text)?;
        if self.runtime.catalog().app(&compiled.app.name).is_some() {
            let message = format!("{file}: another program is also called `{}`", compiled.app.name);
            return Err(Diagnostic::error(message).hint("name each with @app(name='...')").into());
        }
        self.install(compiled, false)
    }

    /// Adds or replaces an app, which is named by its `@app`, by `name`, or by both alike. An unchanged program
    /// changes nothing.
    pub(super) fn deploy_wisdom(&mut self, name: Option<&str>, text: &str, force: bool) -> Result<(), Error> {
        let compiled = wisdom::compile(name.unwrap_or("program"), name.unwrap_or_default(), text)?;
        match (name, compiled.app.name.as_str()) {
            (_, "") => Err(Diagnostic::error("the app has no name").hint("start it with @app(name='...')").into()),
            (Some(name), own) if name != own => {
                Err(Error::refused(format!("the program calls itself `{own}`, but is deployed as `{name}`")))
            }
            (_, own) if self.runtime.catalog().app(own).is_some_and(|old| old.text == compiled.app.text) => Ok(()),
            _ => self.install(compiled, force),
        }
    }

    /// Adds or replaces a compiled app.
    pub fn install(&mut self, Compiled { app, warnings }: Compiled, force: bool) -> Result<(), Error> {
        self.deploy(app, force).map(|()| self.warnings.extend(warnings))
    }
}
