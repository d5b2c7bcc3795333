//! An app: what a front end makes of a Wisdom program or a SQL schema.

use std::sync::Arc;

use weir_operators::clause::Check;
use weir_operators::control::{Scope, Setting};
use weir_operators::data::{Name, Value};
use weir_operators::expr::Expr;
use weir_operators::plan::{Clause, Query};
use weir_operators::port::{Export, Import};

/// The full name of an app's stream, variable or query. Plans and expressions use only full names.
pub fn full_name(app: &str, name: &str) -> Name {
    [app, ".", name].into_iter().collect()
}

/// Streams, variables and queries under one name.
#[derive(Clone, Debug, Default)]
pub struct App {
    /// The name.
    pub name: Name,
    /// The language that it is written in.
    pub dialect: Dialect,
    /// The program, if it was given as one text.
    pub text: Option<Arc<str>>,
    /// The options of `@app`.
    pub options: Options,
    /// The field of its input events that moves its clock, if it has `playback`.
    pub playback: Option<Name>,
    /// The streams, in order of definition.
    pub streams: Vec<StreamDef>,
    /// The variables that can be set by name.
    pub variables: Vec<VariableDef>,
    /// The queries, in program order.
    pub queries: Vec<Query>,
}

/// A language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// The Wisdom query language.
    #[default]
    Wisdom,
    /// SQL, whose names match outside names without regard to case.
    Sql,
}

impl Dialect {
    /// That of a program file: SQL if its name ends in `.sql`, in any letter case.
    pub fn of_file(file: &str) -> Dialect {
        if file.to_ascii_lowercase().ends_with(".sql") { Dialect::Sql } else { Dialect::Wisdom }
    }
}

/// A stream.
#[derive(Clone, Debug, Default)]
pub struct StreamDef {
    /// The name within the app.
    pub name: Name,
    /// Its annotations: `config`, `source` and `sink`. SQL stream options are lowered to the same.
    pub annotations: Vec<Annotation>,
    /// How it is exported, if it is.
    pub export: Option<Arc<Export>>,
    /// What it imports, if anything.
    pub import: Option<Arc<Import>>,
    /// The fields that are declared as text: a CSV cell such as `1.50` is then read as it is written.
    pub text_fields: Vec<Name>,
    /// Those of them that are declared as bytes.
    pub binary_fields: Vec<Name>,
    /// Whether it is the way into a table, whose file needs no time.
    pub is_table: bool,
    /// If its files are read one after another, and those in CSV need not name their columns: how they are laid out.
    pub file_layout: Option<FileLayout>,
    /// What outside events go through on their way in, such as casts to declared types.
    pub entry: Vec<Arc<dyn Clause>>,
    /// What events go through on their way out, such as the formatting of timestamps.
    pub exit: Vec<Arc<dyn Clause>>,
    /// Whether a statement, rather than a query, writes to it.
    pub written: bool,
    /// Whether it is part of the machinery, and so neither listed nor printed.
    pub internal: bool,
}

/// The columns of a CSV file whose first line does not name them.
#[derive(Clone, Debug)]
pub struct FileLayout {
    /// The names of the columns, in order.
    pub columns: Vec<Name>,
    /// Whether the first line is a header even so, rather than a row.
    pub has_header: bool,
}

/// A variable.
#[derive(Clone, Debug, Default)]
pub struct VariableDef {
    /// The name within the app.
    pub name: Name,
    /// The first value.
    pub initial: Value,
    /// The field by which it is keyed, if it is.
    pub key: Option<Name>,
    /// What its readers demand of a value.
    pub checks: Vec<Check>,
    /// The options of its `@config`.
    pub options: Options,
}

/// `@name(key=value, ...)`.
#[derive(Clone, Debug, Default)]
pub struct Annotation {
    /// The name.
    pub name: Name,
    /// The keys and values.
    pub options: Options,
}

/// Keys and values, in the order written. A value is a literal, or an expression over variables.
#[derive(Clone, Debug, Default)]
pub struct Options(pub Vec<(Name, Expr)>);

impl Options {
    /// The expression for a key.
    pub fn get(&self, key: &str) -> Option<&Expr> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The value for a key, if it is a constant.
    pub fn value(&self, key: &str) -> Option<Value> {
        self.get(key)?.constant()?.ok()
    }

    /// The value for a key as text, if it is a constant.
    pub fn text(&self, key: &str) -> Option<String> {
        self.value(key).map(|value| value.to_string())
    }
}

impl App {
    /// The full name of one of its streams or variables.
    pub fn full_name(&self, name: &str) -> Name {
        full_name(&self.name, name)
    }

    /// A variable.
    pub fn variable(&self, name: &str) -> Option<&VariableDef> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// Its variables that `other` does not have with the same name and key.
    pub fn variables_not_in<'a>(&'a self, other: &'a App) -> impl Iterator<Item = &'a VariableDef> {
        self.variables.iter().filter(|own| other.variable(&own.name).is_none_or(|theirs| theirs.key != own.key))
    }

    /// The settings that start the variables which it does not keep from the app that it replaces.
    pub fn first_values(&self, replaced: &App) -> Vec<Setting> {
        let first = |variable: &VariableDef| Setting {
            variable: self.full_name(&variable.name),
            scope: Scope::default(),
            value: Some(variable.initial.clone()),
        };
        self.variables_not_in(replaced).map(first).collect()
    }
}

impl StreamDef {
    /// The options of each annotation with this name.
    pub fn annotated<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Options> {
        self.annotations.iter().filter(move |annotation| annotation.name == name).map(|annotation| &annotation.options)
    }

    /// The value for a key of its `@config`.
    pub fn config(&self, key: &str) -> Option<Value> {
        self.annotated("config").find_map(|options| options.value(key))
    }
}
