ferry_embed_texts(ferry_tools doctor/compatibility_json.h
  TEXTS compatibility_json=compatibility.json FOR compatibility.cpp)

target_sources(ferry_tools PRIVATE
  board.cpp
  compatibility.cpp
  fixes.cpp
  doctor.cpp
  host.cpp
  model_fit.cpp
  nvidia_faults.cpp
  nvidia_stack.cpp
  probe.cpp
  shell.cpp
  text.cpp
  trial.cpp
)
ferry_shrink(TARGET ferry_tools *.cpp)
