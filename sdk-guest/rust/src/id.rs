use std::time::UNIX_EPOCH;

use crate::sys;

/// Returns a version 7 UUID. Use it as the id of something that an effect creates.
pub fn new_id() -> String {
    let since_epoch = sys::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let time = since_epoch.as_millis() as u64;
    let random = sys::random();
    format!(
        "{:08x}-{:04x}-7{:03x}-{:04x}-{:012x}",
        (time >> 16) as u32,
        time as u16,
        (random >> 64) as u16 & 0xfff,
        ((random >> 48) as u16 >> 2) | 0x8000,
        random as u64 & 0xffff_ffff_ffff,
    )
}
