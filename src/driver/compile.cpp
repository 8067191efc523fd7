#include "warpmat/compile.h"
