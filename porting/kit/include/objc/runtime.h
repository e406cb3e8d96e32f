// Apple's own metal-cpp includes this before all else, so it is the place to say what went wrong.
#error "Smelt has no Objective-C runtime. If a bundled metal-cpp includes this, set SMELT_METAL_CPP to its folder."
