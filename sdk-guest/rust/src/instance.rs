use std::cell::RefCell;

use crate::Json;

thread_local! {
    /// The input of `on_start`.
    pub(crate) static SETTINGS: RefCell<Json> = const { RefCell::new(Json::Null) };
}

/// The id that the plugin runs under.
pub fn agent_id() -> String {
    SETTINGS.with_borrow(|s| s["agentId"].as_str().unwrap_or_default().into())
}

/// A copy of the operator's `config` for this plugin.
pub fn config() -> Json {
    SETTINGS.with_borrow(|s| s["config"].clone())
}

/// A variable from the operator's `env` for this plugin.
pub fn env(name: &str) -> Option<String> {
    SETTINGS.with_borrow(|s| s["env"][name].as_str().map(String::from))
}

/// Whether this instance runs only hooks. If so, its `on_start` must not write.
pub fn in_hook() -> bool {
    SETTINGS.with_borrow(|s| s["forHooks"].as_bool() == Some(true))
}
