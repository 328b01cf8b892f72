//! Splits an expression into tokens.

use serde_json::Value;

use super::ast::Operator;
use super::value;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Name(String),
    Quoted(String),
    Variable(String),
    Literal(Value),
    Number(i64),
    Operator(Operator),
    Mark(&'static str),
    End,
}

impl Token {
    /// How tightly it binds the expression before it. Go ranks `*` far above `×` and `/`.
    pub(super) fn power(&self) -> u8 {
        use Operator::*;
        match self {
            Self::Mark("|") => 1,
            Self::Mark("||") => 2,
            Self::Mark("&&") => 3,
            Self::Operator(Equal | Unequal | Less | AtMost | Greater | AtLeast) => 5,
            Self::Operator(Plus | Minus) => 6,
            Self::Operator(Times | Divide | FloorDivide | Remainder) => 7,
            Self::Mark("[]") => 9,
            Self::Mark("*") => 20,
            Self::Mark("[?") => 21,
            Self::Mark(".") => 40,
            Self::Mark("!") => 45,
            Self::Mark("{") => 50,
            Self::Mark("[") => 55,
            Self::Mark("(") => 60,
            _ => 0,
        }
    }
}

// In both lists a spelling comes before any that is a prefix of it.
const OPERATORS: [(&str, Operator); 14] = [
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("//", Operator::FloorDivide),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("+", Operator::Plus),
    ("-", Operator::Minus),
    ("−", Operator::Minus),
    ("×", Operator::Times),
    ("/", Operator::Divide),
    ("÷", Operator::Divide),
    ("%", Operator::Remainder),
];
const MARKS: [&str; 20] = [
    "[?", "[]", "||", "&&", "[", "]", "{", "}", "(", ")", ".", "*", ",", ":", "@", "$", "|", "&",
    "!", "=",
];

/// Each token with the text from its start onwards, for messages.
pub(super) fn tokens(mut rest: &str) -> Result<Vec<(Token, &str)>, String> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', '\r']);
        if rest.is_empty() {
            return Ok(tokens);
        }
        let (token, length) = token(rest).map_err(|reason| at(&reason, rest))?;
        tokens.push((token, rest));
        rest = &rest[length..];
    }
}

/// A message that shows where the fault is.
pub(super) fn at(reason: &str, rest: &str) -> String {
    match rest {
        "" => format!("{reason} at the end of the expression"),
        _ => format!("{reason} at {:?}", rest.chars().take(24).collect::<String>()),
    }
}

fn token(text: &str) -> Result<(Token, usize), String> {
    let word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let run = |test: fn(&u8) -> bool| 1 + text.bytes().skip(1).take_while(test).count();
    match text.as_bytes() {
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
            let end = run(u8::is_ascii_digit);
            Ok((Token::Number(text[..end].parse().map_err(|_| "too large a number")?), end))
        }
        [first, ..] if word(first) => Ok((Token::Name(text[..run(word)].into()), run(word))),
        [b'$', next, ..] if word(next) => {
            Ok((Token::Variable(text[1..run(word)].into()), run(word)))
        }
        [quote @ (b'"' | b'\'' | b'`'), ..] => quoted(text, *quote),
        _ => {
            let operator = OPERATORS.iter().find(|(sign, _)| text.starts_with(sign));
            let mark = MARKS.iter().find(|mark| text.starts_with(**mark));
            match (operator, mark) {
                (Some((sign, operator)), _) => Ok((Token::Operator(*operator), sign.len())),
                (None, Some(mark)) => Ok((Token::Mark(mark), mark.len())),
                (None, None) => Err("unexpected character".into()),
            }
        }
    }
}

fn quoted(text: &str, quote: u8) -> Result<(Token, usize), String> {
    let mut end = 1;
    loop {
        match text.as_bytes().get(end) {
            None => return Err("unclosed quote".into()),
            Some(byte) if *byte == quote => break,
            Some(b'\\') => end += 2,
            Some(_) => end += 1,
        }
    }
    let inside = &text[1..end];
    let token = match quote {
        b'"' => Token::Quoted(
            serde_json::from_str(&text[..=end]).map_err(|error| format!("bad name ({error})"))?,
        ),
        b'`' => {
            let mut literal = serde_json::from_str(&inside.replace("\\`", "`"))
                .map_err(|error| format!("a literal that is not JSON ({error})"))?;
            value::map_numbers(&mut literal, &|number| number.into());
            Token::Literal(literal)
        }
        _ => {
            let parts: Vec<_> = inside.split(r"\\").map(|part| part.replace(r"\'", "'")).collect();
            Token::Literal(parts.join(r"\").into())
        }
    };
    Ok((token, end + 1))
}
