target_sources(ferry_runtime PRIVATE
  labels.cpp
  recipe.cpp
  recipe_json.cpp
)
# Nothing there is hot, and the JSON library is slow to optimize.
set_source_files_properties(recipe_json.cpp TARGET_DIRECTORY ferry_runtime
                            PROPERTIES COMPILE_OPTIONS -O1)
