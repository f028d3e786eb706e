// The checks of libstdc++'s debug mode would make each step of an iterator some dozen calls to follow. A
// derivative leaves them out, and only keeps the library's lists of iterators.
#undef _GLIBCXX_DEBUG_VERIFY_AT_F
#undef _GLIBCXX_DEBUG_VERIFY_AT
#define _GLIBCXX_DEBUG_VERIFY_AT_F(...) static_cast<void>(0)
#define _GLIBCXX_DEBUG_VERIFY_AT(...) static_cast<void>(0)
