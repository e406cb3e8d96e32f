smelt_add_tests(random expressions.cpp statements.cpp program.cpp random_test.cpp patterns_test.cpp tiles_test.cpp updates_test.cpp
                unpacking_test.cpp)
# The reference evaluates every thread of every launch.
set_source_files_properties(expressions.cpp statements.cpp program.cpp PROPERTIES COMPILE_OPTIONS -O1
                            SKIP_PRECOMPILE_HEADERS ON)
