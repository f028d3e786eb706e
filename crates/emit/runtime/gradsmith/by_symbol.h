// Declarations by symbol have other types than the definitions. GCC's link-time optimiser says so, unless
// they stand in a system header.
#pragma GCC system_header
GRADSMITH_BY_SYMBOL
#undef GRADSMITH_BY_SYMBOL
