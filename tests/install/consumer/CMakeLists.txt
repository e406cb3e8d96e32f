cmake_minimum_required(VERSION 3.16)
project(Consumer CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Smelt 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE Smelt::smelt)
