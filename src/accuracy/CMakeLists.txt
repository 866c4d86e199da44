target_sources(ferry_tools PRIVATE
  accuracy.cpp
  accuracy_report.cpp
  evidence.cpp
  row_meter.cpp
  scores_output.cpp
  signal_meter.cpp
  stored_recipe.cpp
  task_meter.cpp
  top1.cpp
)
