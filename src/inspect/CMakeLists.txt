ferry_embed_texts(ferry_tools inspect/page.h TEXTS page_template=page/page.html
  PARTS page/page.css page/layout.js page/page.js FOR json.cpp)

target_sources(ferry_tools PRIVATE
  costs.cpp
  flops.cpp
  inspect.cpp
  json.cpp
  text.cpp
  warnings.cpp
)
