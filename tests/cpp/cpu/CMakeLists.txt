if(FERRY_X86 AND NOT WIN32)
  set(emulator emulator.cpp)
else()
  set(emulator no_emulator.cpp)
endif()
ferry_add_test(cpu_test
  SOURCES convolution_test.cpp ${emulator} engine_test.cpp int8_test.cpp kernel_test.cpp
  LIBRARIES ferry_engine
)
# The scalar loops must round as the kernels do.
target_compile_options(cpu_test PRIVATE -ffp-contract=off)

if(NOT FERRY_SANITIZE AND NOT FERRY_SMALL)
  ferry_add_test(team_test SOURCES team_test.cpp ${PROJECT_SOURCE_DIR}/src/cpu/plan/team.cpp
                                   ${PROJECT_SOURCE_DIR}/src/os/posix/pages.cpp
                                   ${PROJECT_SOURCE_DIR}/src/os/machine.cpp)
  target_include_directories(team_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(team_test PRIVATE -fsanitize=thread -g1)
  target_link_options(team_test PRIVATE -fsanitize=thread)
endif()
