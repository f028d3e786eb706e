//! Turns a panic of the differentiator into a message, so that the other sources still get their turn.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`. If it panics, nothing is printed, and the error says where and why.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        // The hook belongs to the whole process, so other code's panics go where they went before.
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if GUARDED.get() {
                LAST_PANIC.set(describe(panic));
            } else {
                previous(panic);
            }
        }));
    });
    let was_guarded = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(was_guarded);
    result.map_err(|_| LAST_PANIC.take())
}

fn describe(panic: &PanicHookInfo) -> String {
    let (place, payload) = (panic.location().map(ToString::to_string).unwrap_or_default(), panic.payload());
    let message = payload.downcast_ref().copied().or(payload.downcast_ref().map(String::as_str));
    format!("{place}: {}", message.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_its_place_and_message() {
        let message = catch_panic::<()>(|| panic!("no such value")).unwrap_err();
        assert!(message.starts_with(file!()) && message.ends_with(": no such value"), "{message}");
        assert_eq!(catch_panic(|| 1), Ok(1));
    }
}
