target_sources(ferry_tools PRIVATE
  agreement.cpp
  coverage.cpp
  first_difference.cpp
  output_traits.cpp
  pairing.cpp
  recording.cpp
  reference.cpp
  report.cpp
  runner.cpp
  shipping.cpp
  sketch.cpp
  tolerance.cpp
)
