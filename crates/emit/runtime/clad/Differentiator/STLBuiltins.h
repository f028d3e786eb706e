// The standard library is differentiated from its own code, so it needs no rules.
#include "Differentiator.h"
