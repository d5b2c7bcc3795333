//! Finds streams and variables by the names that users give: `name`, or `app.name`.

use hashbrown::HashMap;
use weir_operators::clause::same_letters;
use weir_operators::data::Name;

use super::{App, Catalog, Dialect, StreamDef, VariableDef};
use crate::diagnostic::Diagnostic;

/// An index of the streams of one catalog, for names that come with every batch of events.
#[derive(Debug, Default)]
pub struct Directory {
    /// The place of the app and of the stream for each name; none if it could mean several.
    exact: HashMap<Name, Option<(usize, usize)>>,
    /// The same for SQL streams, in upper case.
    any_case: HashMap<Name, Option<(usize, usize)>>,
}

impl Directory {
    /// Indexes a catalog.
    pub fn new(catalog: &Catalog) -> Directory {
        let mut directory = Directory::default();
        for (index, app) in catalog.apps.iter().enumerate() {
            for (place, stream) in (0..).map(|nth| Some((index, nth))).zip(&app.streams) {
                for name in [stream.name.clone(), app.full_name(&stream.name)] {
                    if app.dialect == Dialect::Sql {
                        directory
                            .any_case
                            .entry(name.to_uppercase().into())
                            .and_modify(|it| *it = None)
                            .or_insert(place);
                    }
                    directory.exact.entry(name).and_modify(|it| *it = None).or_insert(place);
                }
            }
        }
        directory
    }

    /// [`Catalog::find_stream`], for the catalog that was indexed. An empty directory serves any catalog, slowly.
    pub fn find_stream<'a>(&self, catalog: &'a Catalog, name: &str) -> Result<(&'a App, &'a StreamDef), Diagnostic> {
        match self.exact.get(name).or_else(|| self.any_case.get(&*name.to_uppercase())) {
            Some(&Some((app, stream))) => Ok((&catalog.apps[app], &catalog.apps[app].streams[stream])),
            _ => catalog.find_stream(name),
        }
    }
}

impl Catalog {
    /// The stream that `name` means.
    pub fn find_stream(&self, name: &str) -> Result<(&App, &StreamDef), Diagnostic> {
        self.find("stream", name, self.streams().map(|(app, stream)| (app, &stream.name, stream)))
    }

    /// The variable that `name` means, in `app` if that is given.
    pub fn find_variable(&self, app: Option<&str>, name: &str) -> Result<(&App, &VariableDef), Diagnostic> {
        let apps = match app {
            Some(app) => std::slice::from_ref(self.find_app(app)?),
            None => &self.apps[..],
        };
        let variables =
            apps.iter().flat_map(|app| app.variables.iter().map(move |variable| (app, &variable.name, variable)));
        self.find("variable", name, variables)
    }

    /// The app that `name` means.
    pub fn find_app(&self, name: &str) -> Result<&App, Diagnostic> {
        let in_any_case = || self.apps.iter().find(|app| app.dialect == Dialect::Sql && same_letters(&app.name, name));
        self.app(name).or_else(in_any_case).ok_or_else(|| {
            Diagnostic::error(format!("there is no app `{name}`"))
                .suggest(name, self.apps.iter().map(|app| app.name.as_str()))
        })
    }

    /// The app that a variable or a port belongs to. An app's name can have dots, so this is the longest that fits.
    pub fn owner(&self, full_name: &str) -> Option<&App> {
        let fits = |app: &&App| full_name.strip_prefix(app.name.as_str()).is_some_and(|tail| tail.starts_with('.'));
        self.apps.iter().filter(fits).max_by_key(|app| app.name.len())
    }

    fn find<'a, T>(
        &self,
        kind: &str,
        name: &str,
        candidates: impl Iterator<Item = (&'a App, &'a Name, &'a T)> + Clone,
    ) -> Result<(&'a App, &'a T), Diagnostic> {
        let exact = |app: &App, own: &Name| {
            *own == name || name.strip_prefix(app.name.as_str()).and_then(|tail| tail.strip_prefix('.')) == Some(own)
        };
        let in_any_case = |app: &App, own: &Name| {
            app.dialect == Dialect::Sql && (same_letters(own, name) || same_letters(&app.full_name(own), name))
        };
        for matches in [&exact as &dyn Fn(&App, &Name) -> bool, &in_any_case] {
            let mut found = candidates.clone().filter(|(app, own, _)| matches(app, own));
            match (found.next(), found.next()) {
                (Some((app, _, item)), None) => return Ok((app, item)),
                (Some((a, a_name, _)), Some((b, b_name, _))) => {
                    let hint = format!("write `{}` or `{}`", a.full_name(a_name), b.full_name(b_name));
                    return Err(Diagnostic::error(format!("more than one {kind} is called `{name}`")).hint(hint));
                }
                (None, _) => {}
            }
        }
        let labels: Vec<_> = candidates.map(|(app, own, _)| self.label(app, own)).collect();
        Err(Diagnostic::error(format!("there is no {kind} `{name}`")).suggest(name, labels.iter().map(Name::as_str)))
    }
}
