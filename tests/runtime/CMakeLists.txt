smelt_add_tests(runtime extents_test.cpp interval_test.cpp overlap_test.cpp policy_test.cpp)
