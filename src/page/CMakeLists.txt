ferry_embed_texts(ferry_tools page/texts.h NAMESPACE ferry::page::texts FOR html.cpp TEXTS style=style.css)
target_sources(ferry_tools PRIVATE html.cpp)
ferry_shrink(TARGET ferry_tools html.cpp)

find_package(WebP CONFIG REQUIRED)
target_link_libraries(ferry_tools PRIVATE WebP::webp)
