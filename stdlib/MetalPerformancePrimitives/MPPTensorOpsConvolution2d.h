#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
