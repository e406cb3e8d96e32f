# Smelt's internal headers and fmt. The library, the command and the tests use it; it is not installed.
add_library(smelt_support STATIC support/error.cpp support/fmt.cpp support/compiler_thread.cpp support/switches.cpp support/workers.cpp
            support/older_linux.cpp support/mac_model.cpp)
# So that the programs run on an older Linux than they are built on. GCC's library has conversions of halves only from 12.
target_link_options(smelt_support INTERFACE --rtlib=compiler-rt --unwindlib=libgcc LINKER:--wrap=arc4random
                    LINKER:--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
target_include_directories(smelt_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(smelt_support PUBLIC Threads::Threads)

# The command and the Python package describe textures too, and the library exports none of this.
add_library(smelt_texture_shapes STATIC abi/pixel_formats.cpp abi/texture_shape.cpp)
target_link_libraries(smelt_texture_shapes PUBLIC smelt_support)

# smelt_layer(NAME GLOBS...) compiles one layer of the library.
function(smelt_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PUBLIC smelt_support)
  target_compile_options(${name} PRIVATE -ffunction-sections -fno-semantic-interposition -fvisibility-inlines-hidden)
endfunction()

smelt_layer(smelt_front_end compiler/msl/*.cpp compiler/msl/strict/*.cpp)
target_link_libraries(smelt_front_end PUBLIC smelt_llvm)
file(GLOB_RECURSE stdlib_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/stdlib/*)
smelt_embed(smelt_front_end stdlibHeaders BASE ${PROJECT_SOURCE_DIR}/stdlib ${stdlib_headers})

add_executable(smelt-precompile compiler/msl/precompile/main.cpp)
target_link_libraries(smelt-precompile PRIVATE smelt_front_end)
set(stdlib_pch ${CMAKE_CURRENT_BINARY_DIR}/stdlib.pch)
add_custom_command(OUTPUT ${stdlib_pch} COMMAND smelt-precompile ${stdlib_pch} DEPENDS smelt-precompile)

# smelt_device_library(NAME SOURCE [LIBRARY] [OPTIONS ...]) compiles C++ to NAME.bc, with what it needs of LIBRARY.
function(smelt_device_library name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" OPTIONS)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.bc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${llvm_bindir}/clang++ --target=nvptx64-nvidia-cuda -march=sm_70 -nogpulib -std=c++20 -O2 -fno-exceptions
            -fno-slp-vectorize -fno-builtin -I${CMAKE_CURRENT_SOURCE_DIR} -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            ${arg_OPTIONS} -MD -MT ${output} -MF ${output}.d -o ${output}.own
    COMMAND ${llvm_bindir}/llvm-link --suppress-warnings --only-needed ${output}.own ${arg_UNPARSED_ARGUMENTS} -o ${output}
    DEPFILE ${output}.d)
  set(device_libraries ${device_libraries} ${output} PARENT_SCOPE)
endfunction()
smelt_device_library(math compiler/passes/device/math.cpp ${SMELT_LIBCLC})
# Each builtin is one function, whose loops wait until the format is known.
smelt_device_library(textures compiler/passes/device/textures.cpp OPTIONS -ffp-contract=off -fno-unroll-loops -fno-jump-tables
                     -fno-strict-aliasing -mllvm -inline-threshold=100000)
smelt_device_library(cpu compiler/cpu/device/approximations.cpp)
smelt_device_library(cuda compiler/cuda/device/support.cpp)

smelt_layer(smelt_compiler compiler/passes/*.cpp compiler/cpu/*.cpp compiler/bytecode/*.cpp compiler/gpu/*.cpp compiler/cuda/*.cpp
            compiler/instrument/*.cpp)
target_link_libraries(smelt_compiler PUBLIC smelt_llvm)

smelt_layer(smelt_host abi/*.cpp compiler/library/*.cpp devices/*.cpp devices/cpu/*.cpp devices/cuda/*.cpp
            runtime/*.cpp runtime/memory/*.cpp runtime/schedule/*.cpp runtime/specialize/*.cpp sanitizer/*.cpp
            sanitizer/host/*.cpp metal/*.cpp metal/foundation/*.cpp metal/four/*.cpp toolkit/*.cpp launch/*.cpp)
target_link_libraries(smelt_host PRIVATE nlohmann_json::nlohmann_json)
# metal-cpp allows calls on null objects.
target_compile_options(smelt_host PRIVATE -fno-delete-null-pointer-checks)
set_source_files_properties(devices/cpu/calls.cpp PROPERTIES COMPILE_OPTIONS
                            "-O2;-mgeneral-regs-only;-fno-builtin;-fno-sanitize=all;-fno-stack-protector")

# It stands in for kernels' machine code, whose threads may race.
smelt_layer(smelt_interpreter devices/cpu/interpreter/*.cpp)
target_compile_options(smelt_interpreter PRIVATE -O2 -fno-strict-aliasing -ffp-contract=off -fno-sanitize=thread)

add_library(smelt_embedded OBJECT)
target_link_libraries(smelt_embedded PRIVATE smelt_support)
smelt_embed(smelt_embedded precompiledStdlib ${stdlib_pch})
smelt_embed(smelt_embedded deviceLibraries ${device_libraries})

add_library(smelt SHARED)
add_library(Smelt::smelt ALIAS smelt)
target_link_libraries(smelt PRIVATE smelt_front_end smelt_compiler smelt_host smelt_interpreter smelt_embedded)
target_include_directories(smelt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(smelt INTERFACE cxx_std_17)
target_link_options(smelt PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions
                    LINKER:--no-undefined LINKER:--build-id=fast LINKER:-z,nodelete LINKER:--wrap=__cxa_atexit)
set_target_properties(smelt PROPERTIES SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
