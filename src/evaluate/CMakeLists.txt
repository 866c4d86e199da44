ferry_embed_texts(ferry_tools evaluate/texts.h NAMESPACE ferry::evaluation::texts FOR page.cpp TEXTS page=page.html)
target_sources(ferry_tools PRIVATE
  box_labels.cpp
  classify.cpp
  dataset.cpp
  detect.cpp
  evaluate.cpp
  label_masks.cpp
  multilabel.cpp
  page.cpp
  regress.cpp
  report.cpp
  scorer.cpp
  segment.cpp
)
ferry_shrink(TARGET ferry_tools page.cpp)
