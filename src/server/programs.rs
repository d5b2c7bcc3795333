//! The programs on the command line. One is deployed when its text is not what it was at the last start, so a restart
//! undoes nothing that was deployed since.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use hashbrown::HashMap;
use weir_operators::data::{Json, Name, Value};
use weir_operators::dataflow::Settings;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Reason, Refusal, Server, Submission};
use crate::catalog::Dialect;
use crate::catalog::full_name;
use crate::diagnostic::Diagnostic;
use crate::format::LONGEST_RECORD;
use crate::host::{Host, Reading};
use crate::journal::{Author, Item};
use crate::run::{Error, read_program};
use crate::sql::{self, Database};
use crate::wisdom;

/// The most SQL in one line of the log, so that the line is not too long to be read again once it is escaped.
const LONGEST_SQL: usize = LONGEST_RECORD / 8;

/// The programs, and what they give when they are run from nothing.
pub(super) struct Programs {
    programs: Vec<Program>,
    database: Database,
    values: HashMap<Name, Value>,
}

struct Program {
    file: String,
    /// The app, or for a SQL script the file's stem.
    name: Name,
    text: Bytes,
    is_sql: bool,
}

impl Programs {
    /// Reads programs, and reports their mistakes.
    pub fn read(paths: &[PathBuf]) -> Result<Programs, Error> {
        let (mut host, mut programs) =
            (Host::start(&Settings { workers: 1, ..Settings::default() }, drop)?, Vec::new());
        for path in paths {
            let program = Program::load(path, &mut host)?;
            if programs.iter().any(|other: &Program| other.offset() == program.offset()) {
                return Err(Diagnostic::error(format!(
                    "{}: another script is also called `{}`",
                    program.file, program.name
                ))
                .into());
            }
            programs.push(program);
        }
        let values = host.readings(None)?.into_iter().map(|it| (full_name(&it.app, &it.name), it.value.0)).collect();
        Ok(Programs { programs, database: host.sql, values })
    }

    /// A hash of their texts.
    pub fn fingerprint(&self) -> u128 {
        let mut hash = Xxh3Default::new();
        self.programs.iter().for_each(|program| hash.update(&program.text));
        hash.digest128()
    }

    /// Deploys those that have changed, and lists the variables whose stored values are not those of their text.
    pub async fn deploy(self, server: &Server) -> Result<(), Error> {
        let deployed = async {
            for program in &self.programs {
                program.deploy(server, &self.database).await?;
            }
            Ok(server.inspect(|host| host.readings(None)).await??)
        };
        let readings = deployed.await.map_err(|refusal: Refusal| match refusal.reason {
            Reason::Storage | Reason::Unavailable => Error::failure(refusal.to_string()),
            _ => refusal.diagnostics.into(),
        })?;
        for Reading { app, name, value, .. } in readings {
            let variable = full_name(&app, &name);
            if let Some(written) = self.values.get(&variable).filter(|written| **written != value.0) {
                let (stored, text) = (Json(value.0.cell()), Json(written.cell()));
                tracing::info!(%variable, %stored, %text, "the stored value differs from the program's, and wins");
            }
        }
        Ok(())
    }
}

impl Program {
    fn load(path: &Path, host: &mut Host) -> Result<Program, Error> {
        let (file, text) = (path.display().to_string(), read_program(path)?);
        let (stem, is_sql) =
            (path.file_stem().unwrap_or_default().to_string_lossy(), Dialect::of_file(&file) == Dialect::Sql);
        host.load(&file, &text)?;
        let name = if is_sql { stem.as_ref().into() } else { wisdom::compile(&file, &stem, &text)?.app.name };
        Ok(Program { file, name, text: text.into(), is_sql })
    }

    /// The name under which its text is stored.
    fn offset(&self) -> Name {
        format!("{} {}", if self.is_sql { "script" } else { "program" }, self.name).into()
    }

    async fn deploy(&self, server: &Server, fresh: &Database) -> Result<(), Refusal> {
        let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
        let (old, new) = (server.offset(self.offset()).await?.as_ref().map(text), text(&self.text));
        let items = match old {
            Some(old) if old == new => return Ok(()),
            _ if !self.is_sql => {
                let force = server.config().force.then_some(true);
                vec![Item::line([("deploy", new.into()), ("app", self.name.clone().into()), ("force", force.into())])]
            }
            None => sql_lines(sql::statements(&new)),
            Some(old) => {
                let fresh = fresh.clone();
                let statements = server.inspect(move |host| host.sql.revise_script(&old, &new, &fresh)).await?;
                sql_lines(statements.iter().map(String::as_str))
            }
        };
        let author = Author { origin: format!("start-up {}", self.file).into(), trusted: true, ..Author::default() };
        let offsets = vec![(self.offset(), self.text.clone())];
        let receipt = server.submit(Submission { author, items, offsets, ..Submission::default() }).await?;
        receipt.warnings.iter().for_each(|warning| tracing::warn!(file = self.file, "{}", warning.brief()));
        Ok(())
    }
}

fn sql_lines<'a>(statements: impl Iterator<Item = &'a str>) -> Vec<Item> {
    let mut texts: Vec<String> = Vec::new();
    for statement in statements {
        // A statement may end in a comment.
        match texts.last_mut().filter(|text| text.len() + statement.len() <= LONGEST_SQL) {
            Some(text) => text.extend(["\n;\n", statement]),
            None => texts.push(statement.into()),
        }
    }
    texts.into_iter().map(|text| Item::line([("sql", text.into())])).collect()
}
