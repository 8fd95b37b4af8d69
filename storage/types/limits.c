#include "storage/types/limits.h"

struct type_limits type_limits;
