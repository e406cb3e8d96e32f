add_library(smelt_chart STATIC chart/chart.cpp)
target_include_directories(smelt_chart PUBLIC chart)
target_link_libraries(smelt_chart PRIVATE smelt_support)

# The command's arrays and .npy files, which its tests use too.
add_library(smelt_arrays STATIC smelt/array.cpp smelt/npy.cpp)
target_include_directories(smelt_arrays PUBLIC smelt)
target_link_libraries(smelt_arrays PUBLIC smelt smelt_support)

file(GLOB cli_sources CONFIGURE_DEPENDS smelt/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/(array|npy)\\.cpp$")
add_executable(smelt_cli ${cli_sources})
set_target_properties(smelt_cli PROPERTIES OUTPUT_NAME smelt)
target_compile_definitions(smelt_cli PRIVATE SMELT_VERSION="${PROJECT_VERSION}")
target_link_libraries(smelt_cli PRIVATE smelt smelt_arrays smelt_chart nlohmann_json::nlohmann_json)
