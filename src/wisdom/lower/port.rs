//! `@export` and `@import`.

use weir_operators::clause::Check;
use weir_operators::data::Value;
use weir_operators::port::Term;
use weir_operators::subscription::Properties;

use super::Lowering;
use crate::catalog::{Annotation, Mistake, StreamDef};
use crate::wisdom::ast::{Call, Span};

/// Where the value of a key is written; without one, the annotation's name.
fn span_of(call: &Call, key: &str) -> Span {
    call.named(key).map_or(call.name.span, |value| value.span)
}

impl Lowering<'_> {
    /// Gives a stream the export and the import that its annotations, written as `calls`, declare.
    pub(super) fn ports(&mut self, stream: &mut StreamDef, calls: &[Call]) {
        for kind in ["export", "import"] {
            let mut calls = calls.iter().filter(|call| call.name.text == kind);
            let (Some(call), Some(index)) = (calls.next(), stream.annotations.iter().position(|it| it.name == kind))
            else {
                continue;
            };
            calls.for_each(|again| self.twice("annotation", &again.name));
            let annotation = stream.annotations.remove(index);
            let declare = if kind == "export" { Self::export } else { Self::import };
            if let Err((key, mistake)) = declare(self, stream, &annotation, call) {
                self.report.add(span_of(call, &key), mistake);
            }
        }
    }

    fn export(&mut self, stream: &mut StreamDef, annotation: &Annotation, call: &Call) -> Result<(), Mistake> {
        let export = self.app.export(&stream.name, &annotation.options, None)?;
        for (name, value) in &export.properties {
            let (span, name) = (span_of(call, name), name.clone());
            let property = move |value: &Value| (!value.is_null()).then(|| (name.clone(), value.clone()));
            self.demand(value, span, Check::new(move |value| Properties::new(property(value)).map(drop)));
        }
        stream.export = Some(export);
        Ok(())
    }

    fn import(&mut self, stream: &mut StreamDef, annotation: &Annotation, call: &Call) -> Result<(), Mistake> {
        let import = self.app.import(&stream.name, &annotation.options, None)?;
        for (term, text) in [(Term::Subscription, &import.subscription), (Term::Filter, &import.filter)] {
            self.demand(text, span_of(call, &term.to_string()), Check::new(move |text| term.parse(text).map(drop)));
        }
        if import.source.is_none() && annotation.options.get("applicationName").is_some() {
            let hint = "remove it, or test a property that names the app";
            self.warn(span_of(call, "applicationName"), "a subscription ignores `applicationName`", hint);
        }
        stream.import = Some(import);
        Ok(())
    }
}
