//! The grammar of statements.

use weir_operators::data::{Name, Value};
use weir_operators::expr::function::time::parse_instant;

use super::*;
use crate::sql::mistake::{Mistake, Outcome};
use crate::sql::objects::{CATALOG, ColumnDef};
use crate::sql::types::Type;

const VERBS: [&str; 14] = [
    "CREATE",
    "DROP",
    "ALTER",
    "SET",
    "INSERT",
    "UPDATE",
    "DELETE",
    "SELECT",
    "VALUES",
    "WITH",
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
    "SUBSCRIBE",
];

/// Reads one statement, in which `$1`, `$2` and so on stand for `parameters`.
pub fn parse<'a>(text: Text<'a>, parameters: &[Value]) -> Outcome<Statement<'a>> {
    let mut parser = Parser { cursor: Cursor::new(text), parameters };
    let statement = parser.statement()?;
    match parser.cursor.is_at_end() {
        true => Ok(statement),
        false => Err(parser.cursor.expected("the end of the statement").hint("a `;` ends each statement")),
    }
}

struct Parser<'a, 'p> {
    cursor: Cursor<'a>,
    parameters: &'p [Value],
}

impl<'a> Parser<'a, '_> {
    fn statement(&mut self) -> Outcome<Statement<'a>> {
        let cursor = &mut self.cursor;
        if cursor.is_at_query() {
            return Ok(Statement::Query(cursor.rest()));
        }
        let (verb, span) = (fold(cursor.token()), cursor.span());
        cursor.advance();
        let control = match verb.as_str() {
            "CREATE" => return self.creation().map(Statement::Create),
            "DROP" => return removal(cursor).map(Statement::Drop),
            "ALTER" => return self.alteration(),
            "SET" => return schema_choice(cursor).map(Statement::SetSchema),
            "INSERT" => return insertion(cursor).map(Statement::Insert),
            "UPDATE" | "DELETE" => return revision(cursor, verb == "UPDATE").map(Statement::Revise),
            "SUBSCRIBE" => {
                cursor.eat("TO");
                return reference(cursor, Kind::Materialized).map(Statement::Subscribe);
            }
            "BEGIN" => Statement::Begin,
            "START" if cursor.is("TRANSACTION") => Statement::Begin,
            "COMMIT" | "END" => Statement::Commit,
            "ROLLBACK" | "ABORT" => Statement::Rollback,
            _ => {
                let hint = format!("a statement starts with one of {}", VERBS.join(", "));
                return Err(Mistake::unsupported(format!("`{verb:.40}`")).at(span).hint(hint).suggest(&verb, VERBS));
            }
        };
        _ = cursor.eat("TRANSACTION") || cursor.eat("WORK");
        Ok(control)
    }

    fn creation(&mut self) -> Outcome<Creation<'a>> {
        let cursor = &mut self.cursor;
        let replace = cursor.eat_all(&["OR", "REPLACE"]);
        let kind = kind(cursor, "CREATE")?;
        let conflict = match replace {
            true => Conflict::Replace,
            false if cursor.eat_all(&["IF", "NOT", "EXISTS"]) => Conflict::Keep,
            false => Conflict::Refuse,
        };
        let name = reference(cursor, kind)?;
        let (mut columns, mut aliases, mut server, mut started) = (Vec::new(), Vec::new(), None, false);
        match kind {
            Kind::Stream | Kind::ForeignStream | Kind::Table => columns = cursor.enclosed(column)?,
            Kind::View | Kind::Materialized if cursor.is("(") => aliases = cursor.enclosed(Cursor::name)?,
            Kind::Pump => started = !cursor.eat("STOPPED") && cursor.eat("STARTED"),
            Kind::Server => server = Some(data_wrapper(cursor)?),
            Kind::Schema | Kind::View | Kind::Materialized => {}
        }
        if kind == Kind::ForeignStream {
            cursor.expect("SERVER")?;
            server = Some(cursor.name()?);
        }
        let mut described = description(cursor)?;
        let has_options = !matches!(kind, Kind::Schema | Kind::View | Kind::Table) && cursor.eat("OPTIONS");
        let parameters = self.parameters;
        let options = if has_options { cursor.enclosed(|cursor| option(cursor, parameters))? } else { Vec::new() };
        described = description(cursor)?.or(described);
        let has_body = matches!(kind, Kind::View | Kind::Materialized | Kind::Pump);
        let body = if has_body { cursor.expect("AS").map(|()| cursor.rest())? } else { Text::new("") };
        Ok(Creation { kind, name, conflict, columns, aliases, server, started, options, description: described, body })
    }

    fn alteration(&mut self) -> Outcome<Statement<'a>> {
        if self.cursor.eat("SESSION") {
            self.cursor.expect("SET")?;
            return self.assignments().map(Statement::AlterSession);
        }
        if self.cursor.eat("STREAM") {
            let stream = reference(&mut self.cursor, Kind::Stream)?;
            let span = self.cursor.span();
            if let Some(word) = ["PAUSE", "RESUME", "RESET"].into_iter().find(|word| self.cursor.eat(word)) {
                let hint = "stop and start the pumps that read or write the stream";
                return Err(Mistake::unsupported(format!("`ALTER STREAM ... {word}`")).at(span).hint(hint));
            }
            self.cursor.expect("SET")?;
            return Ok(Statement::AlterStream(stream, self.assignments()?));
        }
        if self.cursor.eat("VIEW") || self.cursor.eat_all(Kind::Materialized.words()) {
            let view = reference(&mut self.cursor, Kind::Materialized)?;
            self.cursor.expect("SET")?;
            return Ok(Statement::AlterView(view, self.assignments()?, self.time()?));
        }
        if !self.cursor.eat("PUMP") {
            let span = self.cursor.span();
            let what = self.cursor.rest().text;
            return Err(Mistake::unsupported(format!("`ALTER {what:.60}`"))
                .at(span)
                .hint("ALTER a PUMP, a materialized VIEW, a STREAM or the SESSION"));
        }
        let pumps = self.cursor.list(pumps)?;
        let alteration = match () {
            () if self.cursor.eat("START") => Alteration::Start,
            () if self.cursor.eat("STOP") => Alteration::Stop,
            () if self.cursor.eat("SET") => Alteration::Set(self.assignments()?),
            () => return Err(self.cursor.expected("START, STOP or SET")),
        };
        Ok(Statement::AlterPump(pumps, alteration, self.time()?))
    }

    /// `name = 'value', ...`
    fn assignments(&mut self) -> Outcome<Vec<Assignment>> {
        let parameters = self.parameters;
        self.cursor.list(|cursor| assignment(cursor, parameters, |cursor| cursor.expect("=")))
    }

    /// `AT TIMESTAMP '...'`, if it is there.
    fn time(&mut self) -> Outcome<Option<i64>> {
        if !self.cursor.eat("AT") {
            return Ok(None);
        }
        self.cursor.expect("TIMESTAMP")?;
        let wrong = self.cursor.expected("a time such as '2031-05-06 07:08:09'");
        value(&mut self.cursor, self.parameters)?.and_then(|text| parse_instant(&text)).map(Some).ok_or(wrong)
    }
}

impl<'a> Insertion<'a> {
    /// Reads the body of a pump.
    pub fn parse(text: Text<'a>) -> Outcome<Insertion<'a>> {
        let mut cursor = Cursor::new(text);
        if cursor.is("MERGE") {
            return Err(Mistake::unsupported("MERGE").at(cursor.span()).hint("a pump can INSERT into a table"));
        }
        cursor.expect("INSERT")?;
        insertion(&mut cursor)
    }
}

fn kind(cursor: &mut Cursor<'_>, verb: &str) -> Outcome<Kind> {
    Kind::ALL.into_iter().find(|kind| cursor.eat_all(kind.words())).ok_or_else(|| {
        let hint = format!("{verb} is followed by one of {}", Kind::ALL.map(Kind::keywords).join(", "));
        Mistake::unsupported(format!("`{verb} {:.40}`", cursor.token())).at(cursor.span()).hint(hint)
    })
}

/// `[catalog.][schema.]name`, where a schema or a server is in no schema.
fn reference(cursor: &mut Cursor<'_>, kind: Kind) -> Outcome<Reference> {
    let first = cursor.span();
    let mut parts = vec![cursor.name()?];
    while cursor.eat(".") {
        parts.push(cursor.name()?);
    }
    if matches!(kind, Kind::Schema | Kind::Server) && parts.len() > 1 {
        parts.insert(1, Name::default());
    }
    Reference::new(parts, cursor.since(&first))
}

impl Reference {
    /// The reference with these parts.
    pub fn new(parts: Vec<Name>, span: crate::sql::mistake::Span) -> Outcome<Reference> {
        match &parts[..] {
            [name] => Ok(Reference { schema: None, name: name.clone(), span }),
            [schema, name] => Ok(Reference { schema: Some(schema.clone()), name: name.clone(), span }),
            [catalog, _, _] if catalog == CATALOG => Reference::new(parts[1..].to_vec(), span),
            _ => Err(Mistake::new(format!("a full name is {CATALOG}.schema.name")).at(span)),
        }
    }
}

fn pumps(cursor: &mut Cursor<'_>) -> Outcome<Pumps> {
    let (first, mut parts) = (cursor.span(), Vec::new());
    while !cursor.eat("*") {
        parts.push(cursor.name()?);
        if cursor.is("*") {
            return Err(Mistake::new("`*` stands for a whole name").at(cursor.span()).hint("write `schema.*`"));
        }
        if !cursor.eat(".") {
            return Reference::new(parts, cursor.since(&first)).map(Pumps::One);
        }
    }
    parts.push(Name::default());
    Ok(Pumps::All(Reference::new(parts, cursor.since(&first))?.schema))
}

fn column(cursor: &mut Cursor<'_>) -> Outcome<ColumnDef> {
    let (name, ty) = (cursor.name()?, Type::read(cursor)?);
    let required = !cursor.eat("NULL") && cursor.eat_all(&["NOT", "NULL"]);
    description(cursor)?;
    if ["PRIMARY", "UNIQUE", "DEFAULT", "CHECK", "REFERENCES"].iter().any(|word| cursor.is(word)) {
        let mistake = Mistake::unsupported(format!("`{}` on a column", cursor.token()));
        return Err(mistake.at(cursor.span()).hint("a column has a name, a type and perhaps NOT NULL"));
    }
    Ok(ColumnDef { name, ty, required })
}

/// `[TYPE '...'] FOREIGN DATA WRAPPER name`. The type, if there is one, says what kind of server it is.
fn data_wrapper(cursor: &mut Cursor<'_>) -> Outcome<Name> {
    let kind = if cursor.eat("TYPE") { Some(string(cursor)?) } else { None };
    ["FOREIGN", "DATA", "WRAPPER"].iter().try_for_each(|word| cursor.expect(word))?;
    let wrapper = cursor.name()?;
    Ok(fold(&kind.unwrap_or(wrapper)))
}

fn description(cursor: &mut Cursor<'_>) -> Outcome<Option<Name>> {
    cursor.eat("DESCRIPTION").then(|| string(cursor)).transpose()
}

fn string(cursor: &mut Cursor<'_>) -> Outcome<Name> {
    cursor.string().ok_or_else(|| cursor.expected("a string in single quotes"))
}

fn option(cursor: &mut Cursor<'_>, parameters: &[Value]) -> Outcome<Assignment> {
    assignment(cursor, parameters, |cursor| match cursor.is("=") {
        true => Err(cursor.expected("a value").hint("an option is a name and a string, without `=`")),
        false => Ok(()),
    })
}

fn assignment(
    cursor: &mut Cursor<'_>,
    parameters: &[Value],
    separator: fn(&mut Cursor<'_>) -> Outcome<()>,
) -> Outcome<Assignment> {
    let (first, mut name) = (cursor.span(), cursor.name()?);
    while cursor.eat(".") {
        name = format!("{name}.{}", cursor.name()?).into();
    }
    separator(cursor)?;
    Ok(Assignment { name, value: value(cursor, parameters)?, span: Some(cursor.since(&first)) })
}

/// A parameter as the value of an option.
pub fn as_option(parameter: &Value) -> Option<Name> {
    (!parameter.is_null()).then(|| parameter.to_string().into())
}

/// A value as text. A number or a boolean needs no quotes.
fn value(cursor: &mut Cursor<'_>, parameters: &[Value]) -> Outcome<Option<Name>> {
    if let Some(string) = cursor.string() {
        return Ok(Some(string));
    }
    let wrong = cursor.expected("a value in single quotes");
    if let Some(word) = ["NULL", "TRUE", "FALSE"].into_iter().find(|word| cursor.eat(word)) {
        return Ok((word != "NULL").then(|| word.into()));
    }
    if cursor.eat("$") {
        let index = cursor.number().and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        return index.and_then(|index| parameters.get(index).map(as_option)).ok_or(wrong);
    }
    let sign = if cursor.eat("-") { "-" } else { "" };
    cursor.number().map(|number| Some([sign, number].into_iter().collect())).ok_or(wrong)
}

fn removal(cursor: &mut Cursor<'_>) -> Outcome<Removal> {
    let kind = kind(cursor, "DROP")?;
    let if_exists = cursor.eat_all(&["IF", "EXISTS"]);
    let name = reference(cursor, kind)?;
    Ok(Removal { kind, name, if_exists, cascade: !cursor.eat("RESTRICT") && cursor.eat("CASCADE") })
}

/// The content of the string is read as a name.
fn schema_choice(cursor: &mut Cursor<'_>) -> Outcome<Name> {
    if !cursor.eat("SCHEMA") {
        return Err(cursor.expected("`SCHEMA`").hint("a variable is set with ALTER SESSION SET name = 'value'"));
    }
    let span = cursor.span();
    let Some(content) = cursor.string() else { return cursor.name() };
    let mut inner = Cursor::new(Text::new(&content));
    let schema = reference(&mut inner, Kind::Schema).ok().filter(|_| inner.is_at_end());
    schema.map(|schema| schema.name).ok_or_else(|| {
        Mistake::new(format!("`{content:.40}` is not a name")).at(span).hint("put double quotes inside the single ones")
    })
}

fn insertion<'a>(cursor: &mut Cursor<'a>) -> Outcome<Insertion<'a>> {
    cursor.eat("EXPEDITED");
    cursor.expect("INTO")?;
    let target = reference(cursor, Kind::Stream)?;
    let mut ahead = cursor.clone();
    let listed = ahead.eat("(") && !ahead.is_at_query();
    let column = |cursor: &mut Cursor<'_>| {
        let span = cursor.span();
        Ok((cursor.name()?, span))
    };
    let columns = if listed { cursor.enclosed(column)? } else { Vec::new() };
    Ok(Insertion { target, columns, query: cursor.rest() })
}

fn revision<'a>(cursor: &mut Cursor<'a>, updates: bool) -> Outcome<Revision<'a>> {
    if !updates {
        cursor.expect("FROM")?;
    }
    let table = reference(cursor, Kind::Table)?;
    let assignment = |cursor: &mut Cursor<'a>| {
        let name = cursor.name()?;
        cursor.expect("=")?;
        Ok((name, cursor.until(|cursor, depth| depth == 0 && (cursor.is(",") || cursor.is("WHERE")))))
    };
    let assignments = if updates { cursor.expect("SET").and_then(|()| cursor.list(assignment))? } else { Vec::new() };
    Ok(Revision { table, assignments, condition: cursor.eat("WHERE").then(|| cursor.rest()) })
}
