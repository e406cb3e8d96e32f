add_library(smelt_chart STATIC chart/chart.cpp)
target_include_directories(smelt_chart PUBLIC chart)
target_link_libraries(smelt_chart PRIVATE smelt_support)
