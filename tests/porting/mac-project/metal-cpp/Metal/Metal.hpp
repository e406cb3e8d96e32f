#include <objc/runtime.h>  // as a bundled copy of metal-cpp would
