#include "ThrustDerivatives.h"
