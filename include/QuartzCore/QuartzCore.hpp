// Most metal-cpp programs include this out of habit. Its classes draw to a screen, and Smelt has none of them.
#pragma once

#include "../Metal/Metal.hpp"
