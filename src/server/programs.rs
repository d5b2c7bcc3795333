//! The programs on the command line. One is deployed when its text is not what it was at the last start, so a restart
//! undoes nothing that was deployed since.

use std::path::{Path, PathBuf};

use weir_operators::data::{Json, Name, Value};
use xxhash_rust::xxh3::xxh3_128;

use super::{Reason, Refusal, Server, Submission};
use crate::catalog::full_name;
use crate::host::{Host, Reading};
use crate::journal::{Author, Item};
use crate::run::{Error, read_program};
use crate::wisdom;

pub(super) struct Program {
    file: String,
    /// The app, or for a SQL script the file's stem.
    name: Name,
    text: String,
    is_sql: bool,
}

/// Reads programs, and reports the mistakes that can be found without a server.
pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Program>, Error> {
    let mut programs: Vec<Program> = Vec::new();
    for path in paths {
        let program = Program::read(path)?;
        if programs.iter().any(|other| (&other.name, other.is_sql) == (&program.name, program.is_sql)) {
            return Err(crate::Error::refused(format!(
                "{}: another program is also called `{}`",
                program.file, program.name
            ))
            .into());
        }
        programs.push(program);
    }
    Ok(programs)
}

/// Deploys the programs that have changed, and lists the variables whose stored values are not those of their text.
pub(super) async fn deploy(server: &Server, programs: &[Program]) -> Result<(), Error> {
    let deployed = async {
        for program in programs {
            program.deploy(server).await?;
        }
        server.inspect(list_stored_values).await?.map_err(Refusal::from)
    };
    deployed.await.map_err(|refusal: Refusal| match refusal.reason {
        Reason::Storage | Reason::Unavailable => Error::failure(refusal.to_string()),
        _ => refusal.diagnostics.into(),
    })
}

impl Program {
    fn read(path: &Path) -> Result<Program, Error> {
        let (file, text) = (path.display().to_string(), read_program(path)?);
        let (stem, is_sql) = (path.file_stem().unwrap_or_default().to_string_lossy(), file.ends_with(".sql"));
        let name = if is_sql { stem.as_ref().into() } else { wisdom::compile(&file, &stem, &text)?.app.name };
        Ok(Program { file, name, text, is_sql })
    }

    async fn deploy(&self, server: &Server) -> Result<(), Refusal> {
        let offset: Name = format!("{} {}", if self.is_sql { "script" } else { "program" }, self.name).into();
        let fingerprint = xxh3_128(self.text.as_bytes()).to_le_bytes().to_vec();
        if server.offset(offset.clone()).await?.is_some_and(|last| last == fingerprint) {
            return Ok(());
        }
        let text = Value::from(self.text.as_str());
        let item = match self.is_sql {
            true => Item::line([("sql", text)]),
            false => Item::line([("deploy", text), ("app", self.name.clone().into())]),
        };
        let author = Author { origin: format!("start-up {}", self.file).into(), trusted: true, ..Author::default() };
        let offsets = vec![(offset, fingerprint.into())];
        let receipt = server.submit(Submission { offsets, ..Submission::new(author, item) }).await?;
        receipt.warnings.iter().for_each(|warning| tracing::warn!(file = self.file, "{}", warning.brief()));
        Ok(())
    }
}

fn list_stored_values(host: &mut Host) -> Result<(), crate::Error> {
    for Reading { app, name, value, .. } in host.readings(None)? {
        let written = host.runtime.catalog().app(&app).and_then(|app| app.variable(&name));
        if let Some(written) = written.filter(|written| written.initial != value.0) {
            let (variable, stored, text) = (full_name(&app, &name), Json(value.0.cell()), Json(written.initial.cell()));
            tracing::info!(%variable, %stored, %text, "the stored value differs from the program's, and wins");
        }
    }
    Ok(())
}
