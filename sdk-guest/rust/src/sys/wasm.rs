//! The boundary with the host: Extism's memory, and a little of WASI.

use std::panic::{self, PanicHookInfo};
use std::sync::Once;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::log::Level;
use crate::plugin::shortened_message;
use crate::{Json, ParseError, Refusal, Result};

// These are safe because their offsets are into Extism's memory, and not ours.
#[link(wasm_import_module = "extism:host/env")]
unsafe extern "C" {
    safe fn alloc(length: u64) -> u64;
    safe fn length(block: u64) -> u64;
    safe fn load_u8(offset: u64) -> u32;
    safe fn load_u64(offset: u64) -> u64;
    safe fn store_u8(offset: u64, value: u32);
    safe fn store_u64(offset: u64, value: u64);
    safe fn free(block: u64);
    safe fn input_offset() -> u64;
    safe fn input_length() -> u64;
    safe fn output_set(block: u64, length: u64);
    safe fn error_set(block: u64);
    safe fn log_info(block: u64);
    safe fn log_warn(block: u64);
    safe fn log_error(block: u64);
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn clock_time_get(clock: u32, precision: u64, nanoseconds: *mut u64) -> u32;
    fn random_get(buffer: *mut u8, length: usize) -> u32;
    fn fd_write(fd: u32, vectors: *const IoVec, count: usize, written: *mut usize) -> u32;
}

#[repr(C)]
struct IoVec(*const u8, usize);

/// Calls an operation. Each has an import of its own, which the linker drops
/// unless the plugin uses it.
macro_rules! operation {
    ($name:literal, $import:literal, $input:expr) => {{
        #[link(wasm_import_module = "extism:host/user")]
        unsafe extern "C" {
            #[link_name = $import]
            safe fn import(input: u64) -> u64;
        }
        $crate::sys::call(|block| import(block), $input)
    }};
}
pub(crate) use operation;

pub(crate) fn call(import: fn(u64) -> u64, input: Json) -> Result<Json, Refusal> {
    let input = write(&input.to_string());
    let output = import(input);
    let reply = read(output, length(output));
    free(input);
    free(output);
    let mut reply = reply.map_err(|e| Refusal::new("MACP_ERR_INTERNAL", &e.to_string()))?;
    match reply.take("error") {
        Json::Null => Ok(reply.take("ok")),
        mut error => Err(Refusal {
            code: error.take("reasonCode").into_string().unwrap_or_default(),
            message: error.take("message").into_string().unwrap_or_default(),
            metadata: error.take("metadata"),
        }),
    }
}

/// Runs the body of an export, and returns the export's result.
pub(crate) fn serve(body: impl FnOnce(Json) -> Result<String>) -> i32 {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| panic::set_hook(Box::new(report_panic)));
    let input = read(input_offset(), input_length());
    match input.map_err(Into::into).and_then(body) {
        Ok(output) => {
            output_set(write(&output), output.len() as u64);
            0
        }
        Err(error) => {
            error_set(write(&shortened_message(&error)));
            1
        }
    }
}

/// The host reports a line that starts with "panic: " as the cause of the trap that follows it.
fn report_panic(info: &PanicHookInfo) {
    let line = format!("panic: {info}").replace('\n', " ") + "\n";
    // SAFETY: the host reads the line and writes the count, both alive for the call.
    unsafe { fd_write(2, &IoVec(line.as_ptr(), line.len()), 1, &mut 0) };
}

pub(crate) fn log(level: Level, line: &str) {
    if line.is_empty() {
        return;
    }
    let block = write(line); // the host frees this block
    match level {
        Level::Info => log_info(block),
        Level::Warn => log_warn(block),
        Level::Error => log_error(block),
    }
}

/// The time by the host's clock.
pub fn now() -> SystemTime {
    let mut nanoseconds = 0;
    // SAFETY: the host writes one u64.
    let errno = unsafe { clock_time_get(0, 1, &mut nanoseconds) };
    assert!(errno == 0, "the host has no clock");
    UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

pub(crate) fn random() -> u128 {
    let mut bytes = [0; 16];
    // SAFETY: the host writes no more than the length that it is given.
    let errno = unsafe { random_get(bytes.as_mut_ptr(), bytes.len()) };
    assert!(errno == 0, "the host has no random bytes");
    u128::from_le_bytes(bytes)
}

/// Returns the offset of each 8-byte word in a block of at least 8 bytes. Copying words is far
/// faster than copying bytes. The last word overlaps the previous one, so that it stays inside the
/// block.
fn words(length: usize) -> impl Iterator<Item = usize> {
    (0..length).step_by(8).map(move |at| at.min(length - 8))
}

fn write(text: &str) -> u64 {
    let data = text.as_bytes();
    let block = alloc(data.len() as u64);
    assert!(block != 0 || data.is_empty(), "out of memory");
    if data.len() < 8 {
        for (offset, &byte) in (block..).zip(data) {
            store_u8(offset, byte.into());
        }
        return block;
    }
    for at in words(data.len()) {
        let mut word = [0; 8];
        word.copy_from_slice(&data[at..at + 8]);
        store_u64(block + at as u64, u64::from_le_bytes(word));
    }
    block
}

fn read(block: u64, length: u64) -> Result<Json, ParseError> {
    let mut data = vec![0; length as usize];
    if data.len() < 8 {
        for (offset, byte) in (block..).zip(&mut data) {
            *byte = load_u8(offset) as u8;
        }
    } else {
        for at in words(data.len()) {
            data[at..at + 8].copy_from_slice(&load_u64(block + at as u64).to_le_bytes());
        }
    }
    match std::str::from_utf8(&data) {
        Ok(text) => text.parse(),
        Err(_) => String::from_utf8_lossy(&data).parse(),
    }
}
