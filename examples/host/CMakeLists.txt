# cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/host

cmake_minimum_required(VERSION 3.16)
project(host CXX)

find_package(sinter 0.1 REQUIRED)

add_executable(host main.cpp)
target_link_libraries(host PRIVATE sinter::sinter)  # This also selects C++20.
