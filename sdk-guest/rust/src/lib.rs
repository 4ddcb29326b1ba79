//! The Rust SDK for plugins of macp-host. A plugin is a `cdylib` for
//! `wasm32-unknown-unknown` that registers its handlers and exports them:
//!
//! ```
//! use macp::{Context, Message, Plugin, Result};
//!
//! const PLUGIN: Plugin = Plugin::new().on_message(shout);
//! macp::export!(PLUGIN);
//!
//! fn shout(c: &mut Context, m: &Message) -> Result<()> {
//!     c.reply(m.content.to_uppercase())
//! }
//! # let done = macp::testing::Host::new(PLUGIN).deliver("hi").unwrap();
//! # assert_eq!(done.sent[0]["content"].as_str(), Some("HI"));
//! ```
//!
//! The methods of [`Context`] add effects, which commit together with the
//! message's acknowledgement: exactly once, or not at all if the handler returns
//! an [`Error`]. The functions of [`ops`] are direct calls. They act at once and
//! are not undone. If the plugin has a journal, as it does with the `http` grant,
//! a retry does not repeat a write.
//!
//! The host may replace the instance between any two calls, so keep anything that
//! must last in state. A plugin gets one call at a time, unless it is
//! [concurrent](Plugin::concurrent).
//!
//! On this target `println!` goes nowhere and `SystemTime::now` panics:
//! use [`log`] and [`now`].

#![warn(missing_docs)]

pub mod base64;
mod context;
mod conversations;
mod error;
mod id;
mod instance;
mod json;
pub mod log;
mod message;
#[path = "ops_gen.rs"]
pub mod ops;
mod plugin;
#[cfg_attr(target_family = "wasm", path = "sys/wasm.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "sys/native.rs")]
mod sys;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod tools_hooks;
mod turns;

pub use context::Context;
pub use conversations::Conversation;
pub use error::{Error, ParseError, Refusal, Result};
pub use id::new_id;
pub use instance::{agent_id, config, env, in_hook};
pub use json::{Json, Number};
pub use message::{Draft, Message, Timer};
pub use plugin::Plugin;
pub use sys::now;
pub use tools_hooks::{SendEvent, ToolCall};
