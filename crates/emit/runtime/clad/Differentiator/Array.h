#include "ArrayRef.h"
