target_sources(ferry_tools PRIVATE
  class_names.cpp
  convert.cpp
  csv.cpp
  data.cpp
  generate.cpp
  interface.cpp
  label_table.cpp
  labelling.cpp
  other_scales.cpp
  sizes.cpp
  sources.cpp
  values.cpp
)
