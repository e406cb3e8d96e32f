#include <Metal/Metal.hpp>
