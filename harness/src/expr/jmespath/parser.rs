//! Builds the tree by operator precedence, grouping as Go does.

use serde_json::Value;

use super::Invalid::{self, Wrong};
use super::ast::{Elements, Node, Operator};
use super::functions;
use super::lexer::{self, Token, Token::Mark};

const MAX_LENGTH: usize = 1 << 18;
/// Parsing and evaluation recurse, so this bounds their use of the stack.
const MAX_DEPTH: usize = 128;

type Parsed<T = Node> = Result<T, Invalid>;

pub(super) fn parse(text: &str) -> Parsed {
    if text.len() > MAX_LENGTH {
        return Err(Wrong(format!("the expression is longer than {MAX_LENGTH} bytes")));
    }
    let mut parser = Parser { tokens: lexer::tokens(text).map_err(Wrong)?, next: 0, depth: 0 };
    let node = parser.expression(0)?;
    if *parser.peek(0) == Token::End { Ok(node) } else { Err(parser.fault("unexpected text")) }
}

struct Parser<'a> {
    tokens: Vec<(Token, &'a str)>,
    next: usize,
    depth: usize,
}

impl Parser<'_> {
    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn take(&mut self) -> Token {
        let token = self.peek(0).clone();
        self.next += 1;
        token
    }

    fn eat(&mut self, token: &Token) -> bool {
        let found = self.peek(0) == token;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, mark: &'static str) -> Parsed<()> {
        if self.eat(&Mark(mark)) { Ok(()) } else { Err(self.fault(&format!("expected `{mark}`"))) }
    }

    fn fault(&self, reason: &str) -> Invalid {
        Wrong(lexer::at(reason, self.tokens.get(self.next).map_or("", |(_, rest)| rest)))
    }

    /// Blames the token that was just taken.
    fn refuse<T>(&mut self, reason: &str) -> Parsed<T> {
        self.next -= 1;
        Err(self.fault(reason))
    }

    fn expression(&mut self, power: u8) -> Parsed {
        let too_deep = || Wrong(format!("the expression is more than {MAX_DEPTH} levels deep"));
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut node = self.prefix()?;
        while power < self.peek(0).power() {
            node = self.infix(Box::new(node))?;
            if node.height() > MAX_DEPTH {
                return Err(too_deep());
            }
        }
        self.depth -= 1;
        Ok(node)
    }

    fn boxed(&mut self, power: u8) -> Parsed<Box<Node>> {
        self.expression(power).map(Box::new)
    }

    fn prefix(&mut self) -> Parsed {
        let current = || Box::new(Node::Current);
        match self.take() {
            Token::Name(name) if name == "let" && matches!(self.peek(0), Token::Variable(_)) => {
                self.bindings()
            }
            Token::Name(name) if self.eat(&Mark("(")) => self.call(&name),
            Token::Name(name) | Token::Quoted(name) => Ok(Node::Field(name)),
            Token::Variable(name) => Ok(Node::Variable(name)),
            Token::Literal(value) => Ok(Node::Literal(value)),
            Token::Operator(sign @ (Operator::Plus | Operator::Minus)) => {
                let factor = Node::Literal(if sign == Operator::Plus { 1.0 } else { -1.0 }.into());
                Ok(Node::Binary(Operator::Times, Box::new(factor), self.boxed(6)?))
            }
            Mark("@") => Ok(Node::Current),
            // Chainsaw gives its interpreter no root.
            Mark("$") => Ok(Node::Literal(Value::Null)),
            Mark("!") => self.boxed(45).map(Node::Not),
            Mark("*") => self.project(current(), Elements::Values, 20),
            Mark("[]") => self.project(current(), Elements::Flattened, 9),
            Mark("[?") => self.filter(current()),
            Mark("{") => self.object(),
            Mark("[") => match (self.peek(0), self.peek(1)) {
                (Token::Number(_) | Mark(":"), _) | (Mark("*"), Mark("]")) => {
                    self.bracket(current())
                }
                _ => self.list(),
            },
            Mark("(") => self.expression(0).and_then(|node| self.expect(")").map(|()| node)),
            Token::Number(_) => self.refuse("a number needs backticks around it"),
            _ => self.refuse("expected a value"),
        }
    }

    fn infix(&mut self, left: Box<Node>) -> Parsed {
        let power = self.peek(0).power();
        match self.take() {
            Mark(".") if self.eat(&Mark("*")) => self.project(left, Elements::Values, power),
            Mark(".") => self.after_dot(power).map(|right| Node::Path(left, Box::new(right))),
            Mark("|") => self.boxed(power).map(|right| Node::Pipe(left, right)),
            Mark("||") => self.boxed(power).map(|right| Node::Or(left, right)),
            Mark("&&") => self.boxed(power).map(|right| Node::And(left, right)),
            Mark("*") => self.boxed(power).map(|right| Node::Binary(Operator::Times, left, right)),
            Token::Operator(sign) => self.boxed(power).map(|right| Node::Binary(sign, left, right)),
            Mark("[]") => self.project(left, Elements::Flattened, power),
            Mark("[?") => self.filter(left),
            Mark("[") => self.bracket(left),
            _ => self.refuse("unexpected text"),
        }
    }

    fn after_dot(&mut self, power: u8) -> Parsed {
        if matches!(self.peek(0), Token::Name(_) | Token::Quoted(_) | Mark("*")) {
            return self.expression(power);
        }
        match self.take() {
            Mark("[") => self.list(),
            Mark("{") => self.object(),
            _ => self.refuse("expected a name, `[` or `{`"),
        }
    }

    fn project(&mut self, left: Box<Node>, elements: Elements, power: u8) -> Parsed {
        let right = match self.peek(0) {
            token if token.power() < 10 => Node::Current,
            Mark("[" | "[?") => self.expression(power)?,
            _ => self.expect(".").and_then(|()| self.after_dot(power))?,
        };
        Ok(Node::Project(left, elements, Box::new(right)))
    }

    fn filter(&mut self, left: Box<Node>) -> Parsed {
        let test = self.boxed(0)?;
        self.expect("]")?;
        self.project(left, Elements::Filtered(test), 21)
    }

    /// Reads `*]`, an index or a slice.
    fn bracket(&mut self, left: Box<Node>) -> Parsed {
        if self.eat(&Mark("*")) {
            self.expect("]")?;
            return self.project(left, Elements::List, 20);
        }
        let (mut parts, mut colons) = ([None; 3], 0);
        loop {
            match (self.take(), parts[colons]) {
                (Token::Number(number), None) => parts[colons] = Some(number),
                (Mark(":"), _) if colons < 2 => colons += 1,
                (Mark("]"), _) if colons > 0 => {
                    return self.project(left, Elements::Slice(parts), 20);
                }
                (Mark("]"), Some(at)) => return Ok(Node::Path(left, Box::new(Node::Index(at)))),
                _ => return self.refuse("expected an index, a slice or `*`"),
            }
        }
    }

    fn list(&mut self) -> Parsed {
        let mut items = vec![self.expression(0)?];
        while self.eat(&Mark(",")) {
            items.push(self.expression(0)?);
        }
        self.expect("]").map(|()| Node::List(items))
    }

    // Go treats the commas of objects, bindings and arguments as optional.
    fn object(&mut self) -> Parsed {
        let mut pairs = Vec::new();
        loop {
            let (Token::Name(key) | Token::Quoted(key)) = self.take() else {
                return self.refuse("expected a key");
            };
            self.expect(":")?;
            pairs.push((key, self.expression(0)?));
            if !self.eat(&Mark(",")) && self.eat(&Mark("}")) {
                return Ok(Node::Object(pairs));
            }
        }
    }

    fn bindings(&mut self) -> Parsed {
        let mut pairs = Vec::new();
        while !self.eat(&Token::Name("in".into())) {
            let Token::Variable(name) = self.take() else {
                return self.refuse("expected a variable or `in`");
            };
            self.expect("=")?;
            pairs.push((name, self.expression(0)?));
            self.eat(&Mark(","));
        }
        self.boxed(0).map(|body| Node::Let(pairs, body))
    }

    fn call(&mut self, name: &str) -> Parsed {
        let function = functions::find(name).map_err(Invalid::Unsupported)?;
        let (mut arguments, mut key, mut count) = (Vec::new(), None, 0);
        while !self.eat(&Mark(")")) {
            if function.key == Some(count) {
                self.expect("&")?;
                key = Some(self.boxed(0)?);
            } else {
                arguments.push(self.expression(0)?);
            }
            count += 1;
            self.eat(&Mark(","));
        }
        function.check_count(count).map_err(Wrong).map(|()| Node::Call(function, arguments, key))
    }
}
