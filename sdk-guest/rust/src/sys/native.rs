//! Replaces the boundary with the host in a native test.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use crate::log::Level;

macro_rules! operation {
    ($name:literal, $import:literal, $input:expr) => {
        $crate::testing::answer($name, $input)
    };
}
pub(crate) use operation;

pub(crate) fn log(level: Level, line: &str) {
    match level {
        Level::Info => eprintln!("INFO {line}"),
        Level::Warn => eprintln!("WARN {line}"),
        Level::Error => eprintln!("ERROR {line}"),
    }
}

/// The time by the host's clock.
pub fn now() -> SystemTime {
    SystemTime::now()
}

pub(crate) fn random() -> u128 {
    let keys = RandomState::new();
    (u128::from(keys.hash_one(0)) << 64) | u128::from(keys.hash_one(1))
}
