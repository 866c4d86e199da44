target_sources(ferry_tools PRIVATE
  convert.cpp
  data.cpp
  first_difference.cpp
  generate.cpp
  interface.cpp
  pairing.cpp
  recording.cpp
  reference.cpp
  report.cpp
  runner.cpp
  sizes.cpp
  sketch.cpp
  tolerance.cpp
  values.cpp
  verify.cpp
)
