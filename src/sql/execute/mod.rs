//! Runs statements.
//!
//! A statement is checked in full before it changes the [`Database`]. What the runtime must hear of it is only noted, and
//! told when the text ends or a statement needs rows. So a script of many definitions edits the catalog once, and one
//! that has a mistake anywhere has had no effect.

mod alter;
mod assign;
mod define;
mod drop;
mod materialized;
mod pump;
mod rows;
mod stream;

use weir_operators::control::Setting;
use weir_operators::data::{Batch, Name, Value};
use weir_operators::dataflow::Failed;

use super::Database;
use super::bind::{Binding, Variables};
use super::mistake::{Mistake, Outcome};
use super::session::{Description, Reply, ResultColumn, SHARED_SESSION, Session};
use super::syntax::{self, Kind, Statement, Text};
use crate::Error;
use crate::catalog::Dialect;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::runtime::Runtime;

/// The most mistakes, and the most warnings, that are reported of one text.
const MOST_REPORTED: usize = 200;

/// A long script hands over an epoch after this many settings, so that the workers hold the history of only a few.
const EPOCH_SETTINGS: usize = 512;

/// What mistakes call a text that is not a file.
const STATEMENT: &str = "statement";

/// The time for which settings are scheduled, with the schema whose clock it is on; none for now.
type When = Option<(Name, i64)>;

/// Gives the rows of an `INSERT` to the stream with a full name.
type Inlet<'r> = &'r mut dyn FnMut(&mut Runtime, &str, Batch) -> Result<(), Failed>;

/// What the runtime has not been told yet.
#[derive(Clone, Default)]
struct News {
    /// Whether the apps have changed.
    restructured: bool,
    /// The variables that nothing reads any more.
    forgotten: Vec<Name>,
    /// The queries that lose state, each with its kind.
    emptied: Vec<(Name, String)>,
    /// Settings for one position each.
    changes: Vec<(When, Vec<Setting>)>,
}

/// Statements being run in one session.
struct Run<'r> {
    database: &'r mut Database,
    runtime: &'r mut Runtime,
    /// Without one, inserted rows happen at once.
    inlet: Option<Inlet<'r>>,
    name: Name,
    session: Session,
    parameters: &'r [Value],
    news: News,
    warnings: Vec<Mistake>,
    /// Whether statements that read or write rows are only checked; and whether one has been met.
    rehearsing: bool,
    skipped_rows: bool,
    /// Whether the statements are those of a file.
    in_script: bool,
}

impl Database {
    /// Runs the statements of a text in a session, which begins with its first statement. `$1`, `$2` and so on stand for
    /// `parameters`. There is an outcome for each statement up to the first that is refused.
    pub fn execute(
        &mut self,
        runtime: &mut Runtime,
        inlet: Inlet<'_>,
        session: &str,
        text: &str,
        parameters: &[Value],
    ) -> Vec<Result<Reply, Error>> {
        self.execute_in(runtime, Some(inlet), session, (STATEMENT, text), parameters)
    }

    fn execute_in(
        &mut self,
        runtime: &mut Runtime,
        inlet: Option<Inlet<'_>>,
        session: &str,
        (file, text): (&str, &str),
        parameters: &[Value],
    ) -> Vec<Result<Reply, Error>> {
        let (mut run, mut outcomes, mut warned) = (Run::new(self, runtime, session, parameters), Vec::new(), 0);
        (run.in_script, run.inlet) = (file != STATEMENT, inlet.map(|inlet| inlet as Inlet<'_>));
        let mut statements = syntax::statements(text);
        while let Some(statement) = statements.next() {
            match run.statement(statement) {
                Ok(reply) => {
                    let warnings = run.take_warnings(file, text, MOST_REPORTED - warned);
                    warned += warnings.len();
                    outcomes.push(Ok(Reply { warnings, ..reply }));
                }
                Err(mistake) => {
                    // The rest of the text is not run, but it may hold the end of the transaction that has now failed.
                    let ends = |statement| {
                        matches!(syntax::parse(statement, &[]), Ok(Statement::Commit | Statement::Rollback))
                    };
                    run.session.transaction.take_if(|_| statements.any(ends));
                    outcomes.push(Err(mistake.into_error(file, text)));
                    break;
                }
            }
        }
        outcomes.extend(run.finish().err().map(|failed| Err(failed.into())));
        outcomes
    }

    /// Runs a script in the shared session, unless it has mistakes, which are all reported. Returns the warnings.
    pub fn load(&mut self, runtime: &mut Runtime, file: &str, text: &str) -> Result<Vec<Diagnostic>, Error> {
        let before = self.clone();
        let mut run = Run { rehearsing: true, in_script: true, ..Run::new(self, runtime, SHARED_SESSION, &[]) };
        let mut mistakes = Diagnostics::default();
        for statement in syntax::statements(text) {
            if let Err(mistake) = run.statement(statement) {
                mistakes.push(mistake.placed(file, text));
                run.session.transaction.iter_mut().for_each(|transaction| transaction.failed = false);
            }
            if mistakes.0.len() == MOST_REPORTED {
                break;
            }
        }
        mistakes.0.extend(run.refuse_cycles().err().map(|mistake| mistake.placed(file, text)));
        if run.session.transaction.is_some() {
            run.warn(Mistake::warning(format!("{file} ends inside a transaction")).hint("its changes wait for COMMIT"));
        }
        let warnings = run.take_warnings(file, text, MOST_REPORTED);
        if !mistakes.has_errors() && !run.skipped_rows {
            return run.finish().map(|()| warnings).map_err(Error::from);
        }
        *self = before;
        if mistakes.has_errors() {
            return Err(mistakes.into());
        }
        self.execute_in(runtime, None, SHARED_SESSION, (file, text), &[])
            .into_iter()
            .try_for_each(|outcome| outcome.map(drop))?;
        Ok(warnings)
    }

    /// Says what one statement would give in a session, without running it. Of `parameters`, only the types count.
    pub fn describe(&self, session: &str, text: &str, parameters: &[Value]) -> Result<Description, Error> {
        let Some(statement) = syntax::statements(text).next() else { return Ok(Description::default()) };
        let (session, count) = (self.sessions.get(session).cloned().unwrap_or_default(), statement.parameters());
        let mut cursor = syntax::Cursor::new(statement);
        if cursor.is("SUBSCRIBE")
            && let Ok(Statement::Subscribe(view)) = syntax::parse(statement, &[])
        {
            return self.describe(SHARED_SESSION, &view.within(&session.schema()).subscription(), &[]);
        } else if !cursor.is_at_query() {
            return Ok(Description { parameters: count, changes: true, ..Description::default() });
        }
        let stand_in = |index| if let Some(Value::Int(_)) = parameters.get(index) { 1.into() } else { Value::Null };
        let parameters: Vec<_> = (0..count).map(stand_in).collect();
        let variables = Variables::Session { values: &session.variables, parameters: &parameters, now: 0 };
        let relation = Binding::new(self, variables).query(cursor.rest(), &session.schema(), true);
        let relation = relation.map_err(|mistake| mistake.into_error(STATEMENT, text))?;
        let (columns, endless) = (ResultColumn::of(&relation.columns), relation.timing.is_some());
        Ok(Description { columns, parameters: count, changes: false, endless })
    }

    /// Whether a session is in a transaction, and if it is, whether that has failed.
    pub fn transaction(&self, session: &str) -> Option<bool> {
        Some(self.sessions.get(session)?.transaction.as_ref()?.failed)
    }

    /// Stops the `SELECT STREAM` queries of a session.
    pub fn cancel(&mut self, runtime: &mut Runtime, session: &str) -> Result<(), Failed> {
        let mut run = Run::new(self, runtime, session, &[]);
        let watches = run.database.pumps.watches(|owner| owner == session);
        run.remove_pumps(&watches);
        run.finish()
    }

    /// Ends a session: its queries stop, and its variables and its open transaction are forgotten.
    pub fn close(&mut self, runtime: &mut Runtime, session: &str) -> Result<(), Failed> {
        self.cancel(runtime, session)?;
        self.sessions.remove(session);
        Ok(())
    }
}

impl<'r> Run<'r> {
    fn new(database: &'r mut Database, runtime: &'r mut Runtime, name: &str, parameters: &'r [Value]) -> Run<'r> {
        let session = database.sessions.remove(name).unwrap_or_default();
        database.history.assignments.clear();
        let (news, warnings) = Default::default();
        let mut run = Run {
            database,
            runtime,
            inlet: None,
            name: name.into(),
            session,
            parameters,
            news,
            warnings,
            rehearsing: false,
            skipped_rows: false,
            in_script: false,
        };
        run.catch_up();
        run
    }

    fn statement(&mut self, text: Text<'_>) -> Outcome<Reply> {
        let warned = self.warnings.len();
        let outcome = syntax::parse(text, self.parameters).and_then(|statement| self.dispatch(statement));
        let warnings = self.warnings.split_off(warned);
        match &mut self.session.transaction {
            _ if outcome.is_ok() => self.warnings.extend(warnings.into_iter().map(|warning| warning.at(text.span()))),
            Some(transaction) => transaction.failed = true,
            None => {}
        }
        outcome.map_err(|mistake| mistake.at(text.span()))
    }

    fn dispatch(&mut self, statement: Statement<'_>) -> Outcome<Reply> {
        if let Some(transaction) = &self.session.transaction {
            if transaction.failed && !matches!(statement, Statement::Commit | Statement::Rollback) {
                return Err(
                    Mistake::new("an earlier statement of this transaction was refused").hint("end it with ROLLBACK")
                );
            } else if matches!(
                statement,
                Statement::Create(_)
                    | Statement::Drop(_)
                    | Statement::Insert(_)
                    | Statement::Revise(_)
                    | Statement::AlterStream(..)
            ) {
                self.warn(
                    Mistake::warning("this takes effect at once, and ROLLBACK does not undo it")
                        .hint("a transaction holds back only ALTER PUMP and ALTER VIEW"),
                );
            }
        }
        let tag = match statement {
            Statement::Query(text) => return self.query(text),
            Statement::Insert(insertion) => format!("INSERT 0 {}", self.insert(&insertion)?),
            Statement::Revise(revision) => {
                format!(
                    "{} {}",
                    if revision.assignments.is_empty() { "DELETE" } else { "UPDATE" },
                    self.revise(&revision)?
                )
            }
            Statement::Create(creation) if creation.kind == Kind::Pump => {
                self.without_cycles(false, |run| run.create_pump(creation)).map(|()| "CREATE PUMP")?.into()
            }
            Statement::Create(creation) => self
                .without_cycles(creation.options.iter().any(|it| super::ports::key(&it.name).is_some()), |run| {
                    run.create(&creation)
                })
                .map(|()| format!("CREATE {}", creation.kind.keywords()))?,
            Statement::Drop(removal) => self.drop(&removal).map(|()| format!("DROP {}", removal.kind.keywords()))?,
            Statement::AlterPump(pumps, alteration, at) => {
                self.alter_pumps(&pumps, alteration, at).map(|()| "ALTER PUMP")?.into()
            }
            Statement::AlterStream(stream, assignments) => {
                self.alter_stream(&stream, &assignments).map(|()| "ALTER STREAM")?.into()
            }
            Statement::AlterView(view, options, at) => {
                self.alter_view(&view, options, at).map(|()| "ALTER VIEW")?.into()
            }
            Statement::Subscribe(view) => return self.subscribe(&view),
            Statement::AlterSession(assignments) => self.alter_session(assignments).map(|()| "ALTER SESSION")?.into(),
            Statement::SetSchema(schema) => {
                self.database.definitions.check_schema(&schema)?;
                self.session.schema = Some(schema);
                "SET".into()
            }
            Statement::Begin => self.begin().into(),
            Statement::Commit => self.end_transaction(true).map(|()| "COMMIT")?.into(),
            Statement::Rollback => self.end_transaction(false).map(|()| "ROLLBACK")?.into(),
        };
        Ok(Reply::tagged(tag))
    }

    /// Runs `work`, which may be refused half-way, and undoes it if it is.
    fn atomically(&mut self, work: impl FnOnce(&mut Self) -> Outcome<()>) -> Outcome<()> {
        let before = (self.database.clone(), self.news.clone());
        work(self).inspect_err(|_| (*self.database, self.news) = before)
    }

    fn warn(&mut self, warning: Mistake) {
        if self.warnings.len() < MOST_REPORTED {
            self.warnings.push(warning);
        }
    }

    fn take_warnings(&mut self, file: &str, text: &str, most: usize) -> Vec<Diagnostic> {
        self.warnings.drain(..).take(most).map(|warning| warning.placed(file, text)).collect()
    }

    /// The time on the clock of a schema.
    fn now(&self, schema: &Name) -> Option<i64> {
        self.runtime.now(Some(schema))
    }

    /// A number that nothing has had.
    fn next_number(&mut self) -> Outcome<u32> {
        // The greatest number is not an instance.
        let next = self.database.last_number.checked_add(1).filter(|&next| next < u32::MAX);
        self.database.last_number =
            next.ok_or_else(|| Mistake::new("the numbers for pumps and objects are used up"))?;
        Ok(self.database.last_number)
    }

    /// Tells the runtime all that has been noted.
    fn tell(&mut self) -> Result<(), Failed> {
        let News { restructured, forgotten, emptied, changes } = std::mem::take(&mut self.news);
        if restructured {
            let (catalog, apps) = (self.runtime.edit()?, self.database.apps());
            catalog
                .apps
                .retain(|old| old.dialect != Dialect::Sql || self.database.definitions.schemas.contains(&old.name));
            apps.into_iter().for_each(|app| catalog.insert(app));
            self.runtime.forget(forgotten)?;
            self.runtime.discard_state(emptied)?;
        }
        for (when, settings) in changes {
            if self.runtime.unflushed_changes() >= EPOCH_SETTINGS {
                self.runtime.flush()?;
            }
            match when {
                Some((schema, time)) => self.runtime.schedule(Some(&schema), time, settings),
                None if !self.runtime.dates_changes()
                    || settings.iter().all(|it| self.database.changes_at_once(it.scope.instance)) =>
                {
                    self.runtime.change_now(settings)
                }
                None => self.runtime.change(settings),
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(), Failed> {
        let told = self.tell();
        self.database.sessions.insert(self.name, self.session);
        told
    }
}
