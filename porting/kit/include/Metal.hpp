// metal-cpp's single header.
#include <Metal/Metal.hpp>
