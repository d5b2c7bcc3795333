//! Loading and deploying Wisdom apps.

use std::path::Path;

use hashbrown::HashSet;

use super::Host;
use crate::Error;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::wisdom::{self, Compiled};

impl Host {
    /// Loads apps, each from the name and text of a file, or else none of them. One without `@app` is named by its file's
    /// stem. They share one search for cycles, which takes time in proportion to all the apps.
    pub fn load_wisdom(&mut self, files: &[(&str, &str)]) -> Result<(), Error> {
        let mut names: HashSet<_> = self.runtime.catalog().apps.iter().map(|app| app.name.clone()).collect();
        let (mut apps, mut mistakes) = (Vec::new(), Diagnostics::default());
        for &(file, text) in files {
            let stem = Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file);
            match wisdom::compile(file, stem, text) {
                Err(found) => mistakes.0.extend(found.0),
                Ok(Compiled { app, .. }) if !names.insert(app.name.clone()) => {
                    let message = format!("{file}: another program is also called `{}`", app.name);
                    mistakes.0.push(Diagnostic::error(message).hint("name each with @app(name='...')"));
                }
                Ok(Compiled { app, warnings }) => {
                    self.warnings.extend(warnings);
                    apps.push(app);
                }
            }
        }
        if mistakes.has_errors() { Err(mistakes.into()) } else { self.add(apps) }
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
