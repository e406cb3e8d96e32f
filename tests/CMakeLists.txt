# Each folder of C++ tests becomes one program, bin/test-FOLDER. A folder with its own CMakeLists.txt describes itself.
find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(smelt_test_support STATIC ${support_sources})
target_include_directories(smelt_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(smelt_test_support PUBLIC smelt_support GTest::gtest nlohmann_json::nlohmann_json)
# Tests spend their time in the library, and optimising them would treble their build time.
target_compile_options(smelt_test_support PUBLIC -O0)

include(OpenLibrary.cmake)
# These programs call the library's internals.
set(tests_of_internals api compiler runtime)

# smelt_add_tests(NAME [CPU_ONLY] SOURCES...) builds test-NAME. CTest lists its GPU tests apart, so that skipping them
# shows. A program that has none must say CPU_ONLY, because a filter that matches no test fails.
function(smelt_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg CPU_ONLY "" "")
  add_executable(test-${name} ${arg_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND PROPERTY SMELT_TEST_PROGRAMS test-${name})
  if(name IN_LIST tests_of_internals)
    target_link_libraries(test-${name} PRIVATE smelt_test_support smelt_open)
  else()
    target_link_libraries(test-${name} PRIVATE smelt_test_support Smelt::smelt)
  endif()
  add_test(NAME ${name} COMMAND test-${name} --gtest_brief=1 --gtest_filter=-*/cuda)
  set_tests_properties(${name} PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} TIMEOUT 900)
  if(NOT arg_CPU_ONLY)
    add_test(NAME ${name}-cuda COMMAND test-${name} --gtest_brief=1 --gtest_filter=*/cuda)
    set_tests_properties(${name}-cuda PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} SKIP_RETURN_CODE 77 TIMEOUT 900)
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM folders support)
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  elseif(sources)
    smelt_add_tests(${folder} ${sources})
  endif()
endforeach()

if(NOT SMELT_SANITIZE)
  include(ThreadSanitizer.cmake)
endif()

# A launch's size picks its kind of code, and the machine its vector width. These runs force the other choices.
function(smelt_add_forced_run name program filter)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "DEVICES;ENVIRONMENT")
  foreach(device ${arg_DEVICES})
    add_test(NAME ${program}-${name}-${device} COMMAND test-${program} --gtest_brief=1 --gtest_filter=${filter}/${device})
    set_tests_properties(${program}-${name}-${device} PROPERTIES ENVIRONMENT "${arg_ENVIRONMENT}" TIMEOUT 900
                         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    if(device STREQUAL cuda)
      set_tests_properties(${program}-${name}-${device} PROPERTIES SKIP_RETURN_CODE 77)
    endif()
  endforeach()
endfunction()

function(smelt_add_forced_runs name)
  smelt_add_forced_run(${name} random *.Small* ${ARGN} SMELT_TEST_FIRST_SEED=1000 SMELT_TEST_SEEDS=20)
  smelt_add_forced_run(${name} checks * ${ARGN})
  smelt_add_forced_run(${name} conformance Simd* ${ARGN})
endfunction()
smelt_add_forced_runs(exact DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=exact SMELT_TEST_PTX=1)
smelt_add_forced_runs(shaped DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=shaped SMELT_TEST_PTX=1)
smelt_add_forced_runs(general DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=general)
smelt_add_forced_run(following random *.Small* DEVICES cpu cuda ENVIRONMENT SMELT_TEST_FOLLOW=1 SMELT_TEST_TIER=shaped
                     SMELT_TEST_FIRST_SEED=2000 SMELT_TEST_SEEDS=20)
smelt_add_forced_runs(avx2 DEVICES cpu ENVIRONMENT SMELT_TEST_EAGER=1 SMELT_TEST_CPU=x86-64-v3)
foreach(program checks conformance language)
  set_tests_properties(${program} ${program}-cuda PROPERTIES ENVIRONMENT SMELT_TEST_EAGER=1)
  smelt_add_forced_run(quick ${program} * DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=quick)
endforeach()
set_tests_properties(tensors-cuda PROPERTIES ENVIRONMENT SMELT_TEST_EAGER=1)
smelt_add_forced_run(quick tensors * DEVICES cuda ENVIRONMENT SMELT_TEST_TIER=quick SMELT_TEST_SEEDS=8)
smelt_add_forced_run(exact textures * DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=exact SMELT_TEST_PTX=1 SMELT_TEST_SEEDS=14)
smelt_add_forced_run(general textures Texture* DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=general SMELT_TEST_CPU=x86-64-v3)
smelt_add_forced_run(exact tensors Products.Random* DEVICES cpu ENVIRONMENT SMELT_TEST_TIER=exact SMELT_TEST_PTX=1 SMELT_TEST_SEEDS=4
                     SMELT_TEST_FIRST_SEED=100)
smelt_add_forced_run(merged tensors Products.Random* DEVICES cuda ENVIRONMENT SMELT_TEST_TIER=exact SMELT_TEST_MERGE=2x2
                     SMELT_TEST_FIRST_SEED=200)
smelt_add_forced_run(general sanitizer * DEVICES cpu ENVIRONMENT SMELT_TEST_TIER=general)
set(calls DEVICES cpu cuda ENVIRONMENT SMELT_TEST_ROUTINES=1 SMELT_TEST_PTX=1)
smelt_add_forced_run(routines random *.Small* ${calls} SMELT_TEST_FIRST_SEED=3000 SMELT_TEST_SEEDS=40)
smelt_add_forced_run(routines language * ${calls} SMELT_TEST_EAGER=1)
smelt_add_forced_run(parts conformance SimdgroupMatrices.* DEVICES cpu ENVIRONMENT SMELT_TEST_ROUTINES=1
                     SMELT_TEST_EAGER=1 SMELT_TEST_CPU=x86-64-v3)
set(rewritten SMELT_TEST_EAGER=1 SMELT_TEST_SHUFFLES=1 SMELT_TEST_IN_STEP=1)
smelt_add_forced_runs(rewritten DEVICES cpu ENVIRONMENT ${rewritten})
smelt_add_forced_run(avx2-patterns random Patterns.* DEVICES cpu ENVIRONMENT ${rewritten} SMELT_TEST_CPU=x86-64-v3
                     SMELT_TEST_FIRST_SEED=100)
# The GPU's rewrites wherever they are possible. They are not CUDA's own, so the CPU can run them too.
smelt_add_forced_runs(merged DEVICES cpu cuda ENVIRONMENT SMELT_TEST_TIER=exact SMELT_TEST_GPU_REWRITES=1 SMELT_TEST_MERGE=2x2)
smelt_add_forced_runs(unmerged DEVICES cuda ENVIRONMENT SMELT_TEST_NO_MERGING=1 SMELT_TEST_NO_WIDENING=1 SMELT_TEST_NO_PADDING=1
                      SMELT_TEST_NO_SPLITTING=1 SMELT_TEST_NO_THINNING=1 SMELT_TEST_NO_PACKING=1 SMELT_TEST_NO_STAGGERING=1
                      SMELT_TEST_NO_UNPACKING=1
                      SMELT_TEST_NO_STAGING=1 SMELT_TEST_NO_PREFETCHING=1 SMELT_TEST_NO_DEEP_PRODUCTS=1 SMELT_TEST_NO_SPLIT_PRODUCTS=1 SMELT_TEST_NO_EARLY_LAUNCH=1)
smelt_add_forced_run(merged-patterns random Patterns.* DEVICES cpu cuda ENVIRONMENT SMELT_TEST_GPU_REWRITES=1 SMELT_TEST_MERGE=2x2
                     SMELT_TEST_FIRST_SEED=200 SMELT_TEST_SEEDS=20)
set(plain DEVICES cpu ENVIRONMENT SMELT_TEST_EAGER=1 SMELT_TEST_NO_SHUFFLES=1 SMELT_TEST_NO_IN_STEP=1 SMELT_TEST_NO_TILES=1)
smelt_add_forced_run(plain random *.Small* ${plain} SMELT_TEST_FIRST_SEED=4000 SMELT_TEST_SEEDS=10)
smelt_add_forced_run(plain conformance Simd* ${plain})

# Without a GPU, these runs give the CPU device memory of its own, and so test what keeps a host's copy in step. In the
# first, it also works behind the queue's back.
# Runs that compile the same kernels share a cache.
foreach(program api checks conformance graph language objc textures toolkit)
  set(cache SMELT_TEST_CACHE=${CMAKE_CURRENT_BINARY_DIR}/caches/${program})
  smelt_add_forced_run(separate ${program} * DEVICES cpu ENVIRONMENT ${cache} SMELT_TEST_SEPARATE_MEMORY=1 SMELT_TEST_DELAYED=1)
  smelt_add_forced_run(untracked ${program} * DEVICES cpu ENVIRONMENT ${cache} SMELT_TEST_SEPARATE_MEMORY=1
                       SMELT_TEST_NO_TRACKING=1)
  set_tests_properties(${program}-untracked-cpu PROPERTIES DEPENDS ${program}-separate-cpu)
endforeach()
set_property(TEST conformance APPEND PROPERTY ENVIRONMENT SMELT_TEST_CACHE=${CMAKE_CURRENT_BINARY_DIR}/caches/conformance)
set_tests_properties(conformance-separate-cpu PROPERTIES DEPENDS conformance)
smelt_add_forced_run(untracked api * DEVICES cuda ENVIRONMENT SMELT_TEST_NO_TRACKING=1)
