// Compute programs include this out of habit. Its classes draw to a screen, and Smelt has none of them.
#pragma once

#include <Foundation/Foundation.hpp>
#include <Metal/Metal.hpp>
