target_sources(ferry_runtime PRIVATE
  model.cpp
  open_backend.cpp
  image_feeder.cpp
  pipeline/input_files.cpp
  pipeline/run_files.cpp
  version.cpp
)
ferry_shrink(model.cpp pipeline/*.cpp)
