use std::collections::BTreeMap;
use std::str::FromStr;

use super::{Json, Number};
use crate::ParseError;

/// Twice the host's limit, because a reply adds levels around values that may reach that limit.
const MAX_DEPTH: usize = 128;

/// If two fields have the same name, the last one counts. Half of a surrogate pair becomes U+FFFD.
/// Nesting beyond 128 levels is an error.
impl FromStr for Json {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Json, ParseError> {
        let mut reader = Reader { text, at: 0 };
        let value = reader.value(0)?;
        reader.skip_space();
        match reader.peek() {
            None => Ok(value),
            Some(_) => reader.fail("text after the JSON value"),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    /// Always at the boundary of a character.
    at: usize,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Json, ParseError> {
        self.skip_space();
        match self.peek() {
            Some(b'[' | b'{') if depth == MAX_DEPTH => self.fail("JSON is nested too deeply"),
            Some(b'[') => self.array(depth + 1),
            Some(b'{') => self.object(depth + 1),
            Some(b'"') => self.string().map(Json::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ if self.accept("null") => Ok(Json::Null),
            _ if self.accept("true") => Ok(Json::Bool(true)),
            _ if self.accept("false") => Ok(Json::Bool(false)),
            _ => self.fail("expected a JSON value"),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Json, ParseError> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.punctuation("]") {
            if !items.is_empty() && !self.punctuation(",") {
                return self.fail("expected , or ] in JSON");
            }
            items.push(self.value(depth)?);
        }
        Ok(Json::Array(items))
    }

    fn object(&mut self, depth: usize) -> Result<Json, ParseError> {
        self.at += 1;
        let mut fields = BTreeMap::new();
        while !self.punctuation("}") {
            if !fields.is_empty() && !self.punctuation(",") {
                return self.fail("expected , or } in JSON");
            }
            let key = self.string()?;
            if !self.punctuation(":") {
                return self.fail("expected : in JSON");
            }
            fields.insert(key, self.value(depth)?);
        }
        Ok(Json::Object(fields))
    }

    fn number(&mut self) -> Result<Json, ParseError> {
        let start = self.at;
        self.accept("-");
        if !self.accept("0") {
            self.digits()?;
        }
        if self.accept(".") {
            self.digits()?;
        }
        if self.accept("e") || self.accept("E") {
            let _sign = self.accept("+") || self.accept("-");
            self.digits()?;
        }
        Ok(Json::Number(Number(self.text[start..self.at].into())))
    }

    fn digits(&mut self) -> Result<(), ParseError> {
        match self.skip(|byte| byte.is_ascii_digit()) {
            "" => self.fail("expected a digit in JSON"),
            _ => Ok(()),
        }
    }

    fn string(&mut self) -> Result<String, ParseError> {
        if !self.punctuation("\"") {
            return self.fail("expected a JSON string");
        }
        let mut text = String::new();
        loop {
            text += self.skip(|byte| !matches!(byte, b'"' | b'\\' | ..b' '));
            if self.accept("\"") {
                return Ok(text);
            } else if !self.accept("\\") {
                return self.fail("expected the end of a JSON string");
            }
            text.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char, ParseError> {
        if let Some(unit) = self.code_unit("u") {
            return Ok(self.character(unit));
        }
        let character = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => byte.into(),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return self.fail("bad escape in a JSON string"),
        };
        self.at += 1;
        Ok(character)
    }

    /// Returns the character for a UTF-16 code unit. If the unit and the next escape are a
    /// surrogate pair, it consumes that escape.
    fn character(&mut self, first: u16) -> char {
        if let Some(whole) = char::from_u32(first.into()) {
            return whole;
        }
        let start = self.at;
        let second = self.code_unit("\\u").unwrap_or(0);
        if let Some(Ok(pair)) = char::decode_utf16([first, second]).next() {
            return pair;
        }
        self.at = start;
        char::REPLACEMENT_CHARACTER
    }

    fn code_unit(&mut self, prefix: &str) -> Option<u16> {
        let digits = self.text[self.at..].strip_prefix(prefix)?.get(..4)?;
        let unit = digits
            .chars()
            .try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))?;
        self.at += prefix.len() + 4;
        Some(unit as u16)
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(token.as_bytes());
        if found {
            self.at += token.len();
        }
        found
    }

    fn punctuation(&mut self, token: &str) -> bool {
        self.skip_space();
        self.accept(token)
    }

    fn skip_space(&mut self) {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> &str {
        let rest = &self.text[self.at..];
        let length = rest.bytes().take_while(|&byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    fn fail<T>(&self, problem: &'static str) -> Result<T, ParseError> {
        let offset = self.at;
        Err(ParseError { problem, offset })
    }
}
