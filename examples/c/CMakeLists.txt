cmake_minimum_required(VERSION 3.25)
project(RunModel LANGUAGES C)

find_package(Weft REQUIRED COMPONENTS Runtime)

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE Weft::Runtime)
