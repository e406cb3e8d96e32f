#error "Smelt's metal-cpp should come before a bundled copy"
