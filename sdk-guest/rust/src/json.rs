mod read;
mod write;

use std::collections::BTreeMap;
use std::ops::Index;

/// Any JSON value. Read one with `str::parse` and write one with `to_string`.
///
/// Indexing a missing field or item gives null, so a chain of lookups needs only one check:
///
/// ```
/// let task: macp::Json = r#"{"tags": ["bug"]}"#.parse().unwrap();
/// assert_eq!(task["tags"][0].as_str(), Some("bug"));
/// assert_eq!(task["goal"]["title"].as_str(), None);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
}

/// A number, kept as it was written so that no digit is lost. `1` and `1.0`
/// are therefore not equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(String);

/// Makes a [`Json`] object: `object! {"key": "n", "value": 1}`.
#[macro_export]
macro_rules! object {
    ($($key:tt : $value:expr),* $(,)?) => {
        $crate::Json::Object(::std::iter::FromIterator::from_iter([
            $((::std::string::String::from($key), $crate::Json::from($value))),*
        ]))
    };
}

impl Json {
    /// Whether the value is null. A missing value reads as null.
    pub fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }

    /// The value of a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Json::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// The value of a number that is written as an integer, if it fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.digits()?.parse().ok()
    }

    /// The value of a number that is written as an integer, if it fits.
    pub fn as_u64(&self) -> Option<u64> {
        self.digits()?.parse().ok()
    }

    /// The nearest value to a number, if it is finite.
    pub fn as_f64(&self) -> Option<f64> {
        self.digits()?.parse().ok().filter(|n: &f64| n.is_finite())
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Json::String(text) => Some(text),
            _ => None,
        }
    }

    /// The items of an array. Anything else has none.
    pub fn items(&self) -> &[Json] {
        match self {
            Json::Array(items) => items,
            _ => &[],
        }
    }

    fn digits(&self) -> Option<&str> {
        match self {
            Json::Number(Number(digits)) => Some(digits),
            _ => None,
        }
    }

    /// Moves a field out of an object, which saves copying a large one.
    pub(crate) fn take(&mut self, key: &str) -> Json {
        match self {
            Json::Object(fields) => fields.remove(key).unwrap_or_default(),
            _ => Json::Null,
        }
    }

    pub(crate) fn insert(&mut self, key: &str, value: impl Into<Json>) {
        if let Json::Object(fields) = self {
            fields.insert(key.into(), value.into());
        }
    }

    pub(crate) fn into_string(self) -> Option<String> {
        match self {
            Json::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn into_items(self) -> Vec<Json> {
        match self {
            Json::Array(items) => items,
            _ => Vec::new(),
        }
    }
}

static NULL: Json = Json::Null;

impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        match self {
            Json::Object(fields) => fields.get(key).unwrap_or(&NULL),
            _ => &NULL,
        }
    }
}

impl Index<usize> for Json {
    type Output = Json;

    fn index(&self, index: usize) -> &Json {
        self.items().get(index).unwrap_or(&NULL)
    }
}

macro_rules! convert {
    ($($from:ty),+ => |$value:ident| $json:expr) => {$(
        impl From<$from> for Json {
            fn from($value: $from) -> Json {
                $json
            }
        }
    )+};
}

convert!(bool => |value| Json::Bool(value));
convert!(&Json => |value| value.clone());
convert!(String => |text| Json::String(text));
convert!(&str, &String => |text| Json::String(text.to_owned()));
convert!(i8, i16, i32, i64, i128, isize => |n| Json::Number(Number(n.to_string())));
convert!(u8, u16, u32, u64, u128, usize => |n| Json::Number(Number(n.to_string())));

/// JSON has no infinity and no NaN; they become null.
impl From<f64> for Json {
    fn from(n: f64) -> Json {
        if n.is_finite() {
            Json::Number(Number(n.to_string()))
        } else {
            Json::Null
        }
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Json {
        value.map_or(Json::Null, T::into)
    }
}

impl<T: Into<Json>> From<Vec<T>> for Json {
    fn from(items: Vec<T>) -> Json {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>, const N: usize> From<[T; N]> for Json {
    fn from(items: [T; N]) -> Json {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Json {
        Json::Array(items.into_iter().map(T::into).collect())
    }
}
