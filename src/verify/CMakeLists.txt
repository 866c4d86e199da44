target_sources(ferry_tools PRIVATE
  convert.cpp
  data.cpp
  generate.cpp
  interface.cpp
  recording.cpp
  reference.cpp
  report.cpp
  runner.cpp
  sizes.cpp
  tolerance.cpp
  values.cpp
)
