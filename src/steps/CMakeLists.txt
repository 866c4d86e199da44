target_sources(ferry_tools PRIVATE
  context.cpp
  exported_model.cpp
  level.cpp
  model_output.cpp
  optimize.cpp
  optimize_report.cpp
  prune.cpp
  prune_report.cpp
  quantize.cpp
  quantize_report.cpp
  report_text.cpp
  simplify.cpp
  simplify_report.cpp
)
