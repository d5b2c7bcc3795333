//! The grammar. A filter has every form of a subscription, and booleans and integer arithmetic besides.

use super::scan::{Parsed, Scanner};
use super::{Arithmetic, Expression, Op, Operand, Predicate, Step, SyntaxError};
use crate::data::Value;

/// How deep parentheses and prefix operators may nest.
pub const MOST_NESTING: usize = 200;

impl Expression {
    /// Parses a subscription. Blank text is the empty one.
    pub fn subscription(text: &str) -> Result<Expression, SyntaxError> {
        Parser { scanner: Scanner::new(text), filter: false, depth: 0 }.whole()
    }

    /// Parses a filter. Blank text is the empty one.
    pub fn filter(text: &str) -> Result<Expression, SyntaxError> {
        Parser { scanner: Scanner::new(text), filter: true, depth: 0 }.whole()
    }
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    filter: bool,
    depth: usize,
}

/// An opening parenthesis may start a group of tests or the left side of one; only what is inside it tells.
enum Term {
    Tests(Expression),
    /// An operand, and whether it is in parentheses.
    Operand(Operand, bool),
}

impl Parser<'_> {
    fn whole(mut self) -> Parsed<Expression> {
        if self.scanner.rest().is_empty() {
            return Ok(Expression::default());
        }
        let term = self.any()?;
        let expression = self.tests(term)?;
        if self.scanner.rest().is_empty() { Ok(expression) } else { self.scanner.expected("`&&`, `||` or the end") }
    }

    fn any(&mut self) -> Parsed<Term> {
        self.run("||", Expression::Or, |parser| parser.run("&&", Expression::And, Self::test))
    }

    fn run(
        &mut self,
        symbol: &str,
        clause: fn(Vec<Expression>) -> Expression,
        child: fn(&mut Self) -> Parsed<Term>,
    ) -> Parsed<Term> {
        let first = child(self)?;
        if !self.scanner.rest().starts_with(symbol) {
            return Ok(first);
        }
        let mut children = vec![self.tests(first)?];
        while self.scanner.eat(symbol) {
            let next = child(self)?;
            children.push(self.tests(next)?);
        }
        Ok(Term::Tests(clause(children)))
    }

    /// A term where a test must stand. In a filter, a boolean attribute is one.
    fn tests(&self, term: Term) -> Parsed<Expression> {
        match term {
            Term::Tests(expression) => Ok(expression),
            Term::Operand(operand, _) if self.filter && operand.steps.iter().all(|step| *step == Step::Not) => {
                Ok(Predicate { operand, op: Op::Equal, literal: true.into() }.into())
            }
            Term::Operand(..) => self.scanner.expected("a comparison"),
        }
    }

    fn test(&mut self) -> Parsed<Term> {
        let start = self.scanner.at;
        if let Some(literal) = self.literal()? {
            return self.membership(literal, start);
        }
        let (mut operand, enclosed) = match self.prefixed()? {
            Term::Operand(operand, enclosed) => (operand, enclosed),
            tests => return Ok(tests),
        };
        let binds = self.arithmetic(&mut operand, enclosed)?;
        let at = self.scanner.at;
        if self.scanner.rest().starts_with("<>") {
            return self.scanner.error_at(at, "`<>` is not a comparison (write `!=`)");
        }
        match Op::COMPARISONS.into_iter().find(|op| self.scanner.eat(op.symbol())) {
            None => Ok(Term::Operand(operand, enclosed)),
            Some(_) if binds < Arithmetic::COMPARISON => {
                self.scanner.error_at(at, "a bit test needs parentheses, as in `(bits & 8) != 0`")
            }
            Some(op) => self.comparison(operand, op),
        }
    }

    fn membership(&mut self, literal: Value, start: usize) -> Parsed<Term> {
        if self.scanner.name() != Some("in") {
            return self
                .scanner
                .error_at(start, "a literal can start only an `in` test: a comparison starts with a name");
        }
        let Some(name) = self.scanner.name() else { return self.scanner.expected("the name of a list") };
        Ok(Term::Tests(Predicate::new(name, Op::In, literal).into()))
    }

    fn comparison(&mut self, operand: Operand, op: Op) -> Parsed<Term> {
        let at = self.scanner.at;
        let Some(literal) = self.literal()? else { return self.scanner.expected("a number or a quoted string") };
        let fits = |step: &Step| match literal {
            Value::Bool(_) => *step == Step::Not,
            Value::Str(_) => false,
            _ => *step != Step::Not,
        };
        if matches!(literal, Value::Bool(_)) && !matches!(op, Op::Equal | Op::NotEqual) {
            return self.scanner.error_at(at, "booleans cannot be ordered");
        }
        if self.filter && !operand.steps.iter().all(fits) {
            return self.scanner.error_at(at, format!("`{operand}` cannot be compared with {}", literal.cell().kind()));
        }
        Ok(Term::Tests(Predicate { operand, op, literal }.into()))
    }

    /// A name with any index, or something in parentheses; in a filter, after any `!` and `~`.
    fn prefixed(&mut self) -> Parsed<Term> {
        let start = self.scanner.at;
        let mut prefixes = [("!", Step::Not), ("~", Step::Complement)].into_iter();
        if let Some((symbol, step)) = prefixes.find(|(symbol, _)| self.filter && self.scanner.eat(symbol)) {
            let Term::Operand(mut operand, _) = self.nested(Self::prefixed)? else {
                return self.scanner.error_at(start, format!("`{symbol}` applies to an attribute, not to a test"));
            };
            operand.steps.push(step);
            return Ok(Term::Operand(operand, false));
        }
        if !self.scanner.eat("(") {
            return Ok(Term::Operand(self.element()?, false));
        }
        match self.nested(Self::any)? {
            Term::Operand(..) if !self.scanner.rest().starts_with(')') => self.scanner.expected("a comparison"),
            _ if !self.scanner.eat(")") => self.scanner.expected("`)`"),
            Term::Operand(_, true) if !self.filter => {
                self.scanner.error_at(start, "the left side of a test may have only one pair of parentheses")
            }
            Term::Operand(operand, _) => Ok(Term::Operand(operand, true)),
            tests => Ok(tests),
        }
    }

    fn element(&mut self) -> Parsed<Operand> {
        let Some(name) = self.scanner.name() else { return self.scanner.expected("a test") };
        let mut operand = Operand { name: name.into(), index: None, steps: Vec::new() };
        if self.scanner.eat("[") {
            let (at, index) = (self.scanner.at, self.integer()?);
            if self.filter && index < 0 {
                return self.scanner.error_at(at, "an index cannot be negative");
            }
            if !self.scanner.eat("]") {
                return self.scanner.expected("`]`");
            }
            operand.index = Some(index);
        }
        Ok(operand)
    }

    /// Adds the operators that follow to `operand`, and returns how tightly the last of them binds.
    fn arithmetic(&mut self, operand: &mut Operand, enclosed: bool) -> Parsed<u8> {
        let mut loosest = u8::MAX;
        loop {
            let (at, rest) = (self.scanner.at, self.scanner.rest());
            let next = Arithmetic::TABLE.into_iter().find(|(_, symbol, _)| rest.starts_with(symbol));
            let Some((operator, symbol, binds)) = next.filter(|_| !rest.starts_with("&&") && !rest.starts_with("||"))
            else {
                return Ok(loosest);
            };
            if !self.filter && (operator != Arithmetic::Remainder || enclosed || !operand.steps.is_empty()) {
                return self
                    .scanner
                    .error_at(at, "a subscription has no arithmetic but one `%`, straight after the name");
            }
            if binds > loosest {
                return self.scanner.error_at(at, format!("`{symbol}` would apply to a literal: add parentheses"));
            }
            self.scanner.eat(symbol);
            operand.steps.push(Step::Apply(operator, self.right_operand(operator)?));
            loosest = binds;
        }
    }

    fn right_operand(&mut self, operator: Arithmetic) -> Parsed<i64> {
        let at = self.scanner.at;
        match (operator, self.integer()?) {
            (Arithmetic::Divide | Arithmetic::Remainder, 0) => self.scanner.error_at(at, "the divisor is zero"),
            (Arithmetic::ShiftLeft | Arithmetic::ShiftRight, ..0 | 64..) => {
                self.scanner.error_at(at, "a shift is by 0 to 63 bits")
            }
            (_, right) => Ok(right),
        }
    }

    fn integer(&mut self) -> Parsed<i64> {
        let at = self.scanner.at;
        match self.scanner.literal(false)? {
            Some(Value::Int(int)) => Ok(int),
            _ => self.scanner.error_at(at, "expected an integer"),
        }
    }

    fn literal(&mut self) -> Parsed<Option<Value>> {
        match self.scanner.peek_name() {
            Some("true" | "false") if self.filter => Ok(self.scanner.name().map(|word| (word == "true").into())),
            _ => self.scanner.literal(self.filter),
        }
    }

    fn nested(&mut self, inner: fn(&mut Self) -> Parsed<Term>) -> Parsed<Term> {
        if self.depth == MOST_NESTING {
            return self.scanner.error_at(self.scanner.at, format!("this is nested more than {MOST_NESTING} deep"));
        }
        self.depth += 1;
        let term = inner(self);
        self.depth -= 1;
        term
    }
}
