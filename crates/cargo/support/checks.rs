//! The checks of the bindings, which hold a copy of this file.

/// `needed` gives nothing if the length overflows, or divides by 0.
#[track_caller]
pub fn check_length(function: &str, name: &str, given: usize, needed: impl FnOnce() -> Option<i64>) {
    let Some(needed) = needed().and_then(|needed| usize::try_from(needed).ok()) else {
        panic!("{function}: the length of `{name}` is negative, or out of range");
    };
    assert!(given >= needed, "{function}: `{name}` has {given} elements, and needs {needed}");
}

/// # Safety
/// `message` is null or a C string.
#[track_caller]
pub unsafe fn check_thrown(function: &str, message: *const ::core::ffi::c_char) {
    if !message.is_null() {
        // SAFETY: the caller has promised it.
        let message = unsafe { ::core::ffi::CStr::from_ptr(message) };
        panic!("{function}: C++ threw: {}", message.to_string_lossy());
    }
}
